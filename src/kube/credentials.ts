// The API server's address, TLS options and authorization header, from a kubeconfig or the pod's service account.
import { existsSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { ConnectionOptions } from 'node:tls';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../util/text.ts';

export interface KubeAccess {
  server: URL;
  proxy: string | undefined;
  tls: ConnectionOptions;
  headers: Record<string, string>;
}

/** Asking KubeConfig reads files, so its answer is kept for a while. Tokens rotate long before they expire. */
const REFRESH_MS = 30_000;
/** After a 401 every watch asks for new credentials at once. */
const MIN_RELOAD_MS = 1000;

export class KubeCredentials {
  readonly #file: string | undefined;
  readonly #inCluster: boolean;
  #config: KubeConfig | undefined;
  #access: Promise<KubeAccess> | undefined;
  #readAt = 0;

  /** Throws if there is no usable configuration. */
  constructor(file: string | undefined, runningInCluster: boolean) {
    this.#file = file;
    this.#inCluster = runningInCluster && process.env.KUBERNETES_SERVICE_HOST !== undefined;
    this.#config = this.#load();
  }

  /** The namespace of the current context, which in a pod is its own. */
  get namespace(): string {
    const config = (this.#config ??= this.#load());
    return config.getContextObject(config.getCurrentContext())?.namespace?.trim() ?? 'default';
  }

  access(): Promise<KubeAccess> {
    if (!this.#access || performance.now() - this.#readAt > REFRESH_MS) {
      this.#readAt = performance.now();
      this.#access = this.#read();
      this.#access.catch(() => (this.#access = undefined));
    }
    return this.#access;
  }

  /** KubeConfig caches tokens and does not hear of a 401, so it is replaced. Returns whether it was. */
  invalidate(): boolean {
    if (!this.#access || performance.now() - this.#readAt < MIN_RELOAD_MS) return false;
    this.#config = this.#access = undefined;
    return true;
  }

  #load(): KubeConfig {
    const config = new KubeConfig();
    try {
      if (this.#file) config.loadFromFile(this.#file);
      else if (this.#inCluster) config.loadFromCluster();
      // With nothing to load, loadFromDefault would settle for whatever listens on localhost:8080.
      else if (process.env.KUBECONFIG || existsSync(join(homedir(), '.kube', 'config'))) config.loadFromDefault();
    } catch (error) {
      // After its first line, a YAML error quotes the file. For the same reason it is not passed on as a cause.
      const [cause] = error instanceof TypeError ? ['it is empty or no kubeconfig'] : messageOf(error).split('\n');
      // eslint-disable-next-line preserve-caught-error
      throw new Error(`cannot read the file of --kubeconfig or KUBECONFIG: ${cause ?? ''}`);
    }
    if (!URL.canParse(config.getCurrentCluster()?.server ?? '')) {
      throw new Error('no Kubernetes cluster is configured; pass --kubeconfig with a file that has a current context');
    }
    return config;
  }

  async #read(): Promise<KubeAccess> {
    const config = (this.#config ??= this.#load());
    const options: RequestOptions = {};
    await config.applyToHTTPSOptions(options);
    const { ca, cert, key, servername, rejectUnauthorized = true, auth } = options;
    const given = Object.entries((options.headers ?? {}) as Record<string, string>);
    const headers = Object.fromEntries(given.map(([name, value]) => [name.toLowerCase(), value.trim()]));
    if (auth && !headers.authorization) headers.authorization = `Basic ${Buffer.from(auth).toString('base64')}`;
    const { server = '', proxyUrl } = config.getCurrentCluster() ?? {};
    const tls = { ca, cert, key, rejectUnauthorized, ...(servername && { servername }) };
    return { server: new URL(server), proxy: proxyUrl, tls, headers };
  }
}
