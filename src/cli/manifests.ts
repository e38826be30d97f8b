// Reads manifests from files, folders and standard input.
import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { isObject, type Json } from '../core/json.ts';
import { parseManifestText } from '../core/template/read/text.ts';
import { messageOf } from '../util/text.ts';
import { UsageError } from './values.ts';

const MAX_FILE_BYTES = 64 * 1024 * 1024;

async function filesIn(folder: string): Promise<string[]> {
  const entries = (await readdir(folder, { withFileTypes: true })).filter(
    ({ name }) => !/^(\.|node_modules$)/.test(name),
  );
  const files = entries.map(async (entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() ? filesIn(path) : /\.(ya?ml|json)$/i.test(entry.name) ? [path] : [];
  });
  return (await Promise.all(files)).flat().sort();
}

export async function listFiles(paths: string[]): Promise<string[]> {
  try {
    const files = paths.map(async (path) =>
      path !== '-' && (await stat(path)).isDirectory() ? filesIn(path) : [path],
    );
    return [...new Set((await Promise.all(files)).flat())];
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

/** A file that holds an AS3 declaration itself is read as a hub ConfigMap of that name. Throws if it is unreadable. */
export async function readManifests(file: string): Promise<Json[]> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of (file === '-' ? process.stdin : createReadStream(file)) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_FILE_BYTES) throw new Error('larger than 64 MiB');
    chunks.push(chunk);
  }
  const text = legacyHookDecode(Buffer.concat(chunks), 'utf-8');
  const documents = parseManifestText(text).map(({ value }) => value);
  if (!documents.some((document) => isObject(document) && (document.class === 'AS3' || document.class === 'ADC'))) {
    return documents;
  }
  return [
    {
      kind: 'ConfigMap',
      metadata: { name: file, labels: { f5type: 'virtual-server', as3: 'true' } },
      data: { template: text },
    },
  ];
}
