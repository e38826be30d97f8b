// Tokens from a kubeconfig's `auth-provider`, such as OIDC. client-node knows them, and is loaded only for this.
import type { RequestOptions } from 'node:https';
import type { JsonObject } from '../core/json.ts';
import type { Issuer } from './exec-plugin.ts';
import { textOf } from './kubeconfig.ts';

/** The library keeps the token and renews it when it expires. */
export function authProvider(provider: JsonObject): Issuer {
  const loading = import('@kubernetes/client-node/dist/config.js').then(({ KubeConfig }) => {
    const config = new KubeConfig();
    const user = { name: 'user', authProvider: structuredClone(provider) };
    config.loadFromClusterAndUser({ name: 'cluster', server: '', skipTLSVerify: false }, user);
    return config;
  });
  return async () => {
    const options: RequestOptions = {};
    // Its errors may quote a helper's output or an issuer's reply.
    await (await loading).applyToHTTPSOptions(options).catch(() => undefined);
    const header = (options.headers as Record<string, string> | undefined)?.Authorization;
    if (!header) {
      throw new Error(`the auth-provider ${textOf(provider.name) ?? ''} gives no token; log in again with kubectl`);
    }
    return { token: header.replace(/^Bearer /, '').trim(), expiresAt: Infinity };
  };
}
