// The requests and replies the simulated appliance exchanges, and helpers for JSON of unknown shape.

export interface SimRequest {
  method: string;
  /** Path and query. */
  url: string;
  /** Names in lower case. */
  headers: Record<string, string | undefined>;
  body?: string;
}

export interface SimReply {
  status: number;
  body: string;
  contentType?: string;
}

/** A request with its URL and body parsed. */
export interface Call {
  method: string;
  path: string;
  query: URLSearchParams;
  /** Undefined when the body is absent or is not JSON. */
  body: unknown;
}

export type Json = Record<string, unknown>;

export const AS3_ROOT = '/mgmt/shared/appsvcs';
export const LTM_ROOT = '/mgmt/tm/ltm/';
export const NET_ROOT = '/mgmt/tm/net/';

export function isObject(value: unknown): value is Json {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function asObject(value: unknown): Json {
  return isObject(value) ? value : {};
}

export function asList(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function numberOr(value: unknown, fallback: number): number {
  return typeof value === 'number' ? value : fallback;
}

export function parseJson(text: string | undefined): unknown {
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/** The direct children of an AS3 object that have the given class. */
export function childrenOfClass(parent: Json, className: string): [string, Json][] {
  return Object.entries(parent).filter((entry): entry is [string, Json] => asObject(entry[1]).class === className);
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(',')}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const fields = Object.keys(value)
    .sort()
    .map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`);
  return `{${fields.join(',')}}`;
}

export function parseCall(request: SimRequest): Call {
  const [path = '', ...query] = request.url.split('?');
  return { method: request.method, path, query: new URLSearchParams(query.join('?')), body: parseJson(request.body) };
}

/** The tenant names in a `/declare` path (none means all), or undefined for any other path. */
export function declareFilter(path: string): string[] | undefined {
  const match = /^\/mgmt\/shared\/appsvcs\/declare(?:\/([^/]*)\/?)?$/.exec(path);
  return match ? (match[1] ?? '').split(/,|%2C/i).filter((name) => name !== '' && name !== '*') : undefined;
}

export function isWrite(call: Call): boolean {
  return (call.method === 'POST' || call.method === 'DELETE') && declareFilter(call.path) !== undefined;
}

export function jsonReply(status: number, body: unknown): SimReply {
  return { status, body: JSON.stringify(body), contentType: 'application/json' };
}

export function errorReply(code: number, message: string): SimReply {
  return jsonReply(code, { code, message });
}

/** An error of iControl REST, as opposed to one of AS3 or the framework. */
export function restError(code: number, message: string, apiError = 3): SimReply {
  return jsonReply(code, { code, message, errorStack: [], apiError });
}

export function taskExecuting(): SimReply {
  return restError(503, 'There is an active asynchronous task executing.', 32_964_609);
}

export function notRegistered(path: string): SimReply {
  return errorReply(404, `Public URI path not registered: ${path}`);
}

/** Ends a request as a whole, with the body that AS3 or the device gives for it. */
export class Refusal extends Error {
  readonly code: number;
  readonly details: Json;

  constructor(code: number, message: string, details: Json = {}) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

/** The 422 for a schema error. AS3 takes the tenant from the error's text, so it may be wrong or end in a colon. */
export function invalid(pointer: string, reason: string): Refusal {
  const error = `${pointer}: ${reason}`;
  return new Refusal(422, 'declaration is invalid', { errors: [error], tenant: [error.split(/[/\s]/)[1]] });
}

/** A refusal that never names a tenant. */
export class Nameless extends Refusal {}

/** The 422 for a word that AS3's schema has nowhere. */
export function unknownWord(word: string): Refusal {
  return new Nameless(422, `Invalid data property: ${word}`);
}
