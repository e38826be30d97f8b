// BIG-IP authentication: Basic credentials, and the life of login tokens.

import { randomBytes } from 'node:crypto';
import type { ApplianceOptions } from './options.ts';
import { asObject, errorReply, jsonReply, type Call, type SimReply, type SimRequest } from './wire.ts';

const MAX_TOKENS = 100;
const MAX_TIMEOUT_S = 36_000;

interface Token {
  token: string;
  userName: string;
  issuedAt: number;
  timeout: number;
}

const expiry = (token: Token): number => token.issuedAt + token.timeout * 1000;
const describe = (token: Token): object => ({
  token: token.token,
  name: token.token,
  userName: token.userName,
  timeout: token.timeout,
  startTime: new Date(token.issuedAt).toISOString(),
  expirationMicros: expiry(token) * 1000,
});

export class Auth {
  readonly #options: () => ApplianceOptions;
  readonly #tokens = new Map<string, Token>();

  constructor(options: () => ApplianceOptions) {
    this.#options = options;
  }

  /** The tokens that are still valid. */
  active(): string[] {
    return [...this.#tokens.keys()].filter((name) => this.#find(name));
  }

  expireAll(): void {
    this.#tokens.clear();
  }

  login(call: Call): SimReply {
    const { username, password, tokenTimeoutS } = this.#options();
    const body = asObject(call.body);
    if (body.username !== username || body.password !== password) return errorReply(401, 'Authentication failed.');
    // A real `admin` is said to be exempt. Here nobody is, so that a client that leaks tokens is found out.
    if (this.active().length >= MAX_TOKENS) {
      return errorReply(400, `user ${username} has reached maximum active login tokens`);
    }
    const name = randomBytes(13).toString('hex').toUpperCase();
    const token = { token: name, userName: username, issuedAt: Date.now(), timeout: tokenTimeoutS };
    this.#tokens.set(name, token);
    return jsonReply(200, { username, loginProviderName: 'tmos', token: describe(token) });
  }

  /** The user a request speaks for, if its credentials hold. */
  identify(headers: SimRequest['headers']): string | undefined {
    const { username, password, tokenDelayMs } = this.#options();
    const name = headers['x-f5-auth-token'];
    if (name !== undefined) {
      const token = this.#find(name);
      return token && Date.now() - token.issuedAt >= tokenDelayMs ? token.userName : undefined;
    }
    const expected = `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
    return headers.authorization === expected ? username : undefined;
  }

  /** Serves `/mgmt/shared/authz/tokens/<name>`. */
  manage(call: Call, name: string): SimReply {
    const token = this.#find(name);
    if (!token) return errorReply(404, 'Object not found');
    if (call.method === 'DELETE') this.#tokens.delete(name);
    if (call.method === 'PATCH') {
      const timeout = Number(asObject(call.body).timeout);
      if (!(timeout > 0)) return errorReply(400, 'timeout must be a positive number');
      if (timeout > MAX_TIMEOUT_S) return errorReply(406, `timeout cannot exceed ${MAX_TIMEOUT_S} seconds`);
      token.timeout = timeout;
    }
    return jsonReply(200, describe(token));
  }

  #find(name: string): Token | undefined {
    const token = this.#tokens.get(name);
    if (token && expiry(token) > Date.now()) return token;
    this.#tokens.delete(name);
    return undefined;
  }
}

export function unauthorized(headers: SimRequest['headers']): SimReply {
  const hadToken = headers['x-f5-auth-token'] !== undefined;
  return errorReply(401, hadToken ? 'X-F5-Auth-Token does not exist.' : 'Authorization failed: no valid credentials.');
}
