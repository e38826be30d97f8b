// The values of one ConfigMap, kept current by a watch so that reading them asks nothing of the API server.
import type { V1ConfigMap } from '@kubernetes/client-node';
import type { Problem } from '../core/problem.ts';
import { parseId } from '../core/records.ts';
import type { Reflector } from './reflector.ts';

const CONFIGMAPS = {
  kind: 'ConfigMap',
  prefix: '/api/v1',
  plural: 'configmaps',
  decode: ({ data }: V1ConfigMap): string[] => Object.values(data ?? {}),
};

/** The reader waits for the watch's first outcome. After that an outage leaves the last values in force. */
export function watchConfigMapValues(reflector: Reflector, id: string, signal: AbortSignal): () => Promise<string[]> {
  let known: { values: string[] | undefined } | undefined;
  let failure: Problem | undefined;
  const heard = new Promise<void>((resolve) => {
    const put = (values?: string[]): void => {
      known = { values };
      resolve();
    };
    const failed = (problem: Problem): void => {
      failure = problem;
      resolve();
    };
    const store = { put, replace: ([values]: string[][]) => put(values), remove: () => put(), failed, recovered() {} };
    void reflector.run(CONFIGMAPS, parseId(id), store, signal);
  });
  return async () => {
    await heard;
    if (known?.values) return known.values;
    throw new Error(known ? `the ConfigMap ${id} does not exist` : failure?.message);
  };
}
