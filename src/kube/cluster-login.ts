// The login to another cluster, from a kubeconfig that may be mounted late or replaced. While the file is unusable the
// cluster counts as unreadable, so that it does not stop the agent from following the others.
import { readFileSync } from 'node:fs';
import { messageOf } from '../util/text.ts';
import { CredentialsError, KubeCredentials, type KubeAccess } from './credentials.ts';

export class ClusterLogin {
  readonly #file: string;
  #loaded: { text: string; credentials: KubeCredentials } | undefined;

  constructor(file: string) {
    this.#file = file;
  }

  /** Why the file has never been usable, if so. */
  fault(): string | undefined {
    const loaded = this.#load();
    return typeof loaded === 'string' ? loaded : undefined;
  }

  access(): Promise<KubeAccess> {
    const loaded = this.#load();
    return typeof loaded === 'string' ? Promise.reject(new CredentialsError(loaded)) : loaded.access();
  }

  invalidate(): void {
    this.#loaded?.credentials.invalidate();
  }

  /** If the file is half-written or removed, what it held stays in use. */
  #load(): KubeCredentials | string {
    try {
      const text = readFileSync(this.#file, 'utf8');
      if (text !== this.#loaded?.text) this.#loaded = { text, credentials: new KubeCredentials(this.#file, false) };
      return this.#loaded.credentials;
    } catch (error) {
      return this.#loaded?.credentials ?? messageOf(error).replace(/--kubeconfig( or KUBECONFIG)?/, '--cluster');
    }
  }
}
