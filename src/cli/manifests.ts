// Reads manifests from files, folders and standard input.
import { createReadStream } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { isObject, type Json } from '../core/json.ts';
import { parseManifestText } from '../core/template/read/text.ts';
import { messageOf } from '../util/text.ts';
import { UsageError } from './values.ts';

const MAX_FILE_BYTES = 64 * 1024 * 1024;

/** Follows links, except to a folder in `above`, which would never end. */
async function filesIn(folder: string, above: string[] = []): Promise<string[]> {
  const real = await realpath(folder);
  if (above.includes(real)) return [];
  const names = (await readdir(folder)).filter((name) => !/^(\.|node_modules$)/.test(name));
  const files = names.map(async (name) => {
    const path = join(folder, name);
    const isFolder = (await stat(path).catch(() => undefined))?.isDirectory();
    return isFolder ? filesIn(path, [...above, real]) : /\.(ya?ml|json)$/i.test(name) ? [path] : [];
  });
  return (await Promise.all(files)).flat().sort();
}

/** A file that is reached by several paths is listed once. */
export async function listFiles(paths: string[]): Promise<{ files: string[]; emptyFolders: string[] }> {
  const byRealPath = new Map<string, string>();
  const emptyFolders: string[] = [];
  try {
    for (const path of paths) {
      const files = path !== '-' && (await stat(path)).isDirectory() ? await filesIn(path) : [path];
      if (files.length === 0) emptyFolders.push(path);
      for (const file of files) {
        const real = await realpath(file).catch(() => file);
        if (!byRealPath.has(real)) byRealPath.set(real, file);
      }
    }
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
  return { files: [...byRealPath.values()], emptyFolders };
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
  if (documents.length > 1) throw new Error('an AS3 declaration must be the only document in its file');
  return [
    {
      kind: 'ConfigMap',
      metadata: { name: file, labels: { f5type: 'virtual-server', as3: 'true' } },
      data: { template: text },
    },
  ];
}
