// Serves a simulated appliance over HTTPS.

import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer } from 'node:https';
import { isIPv6 } from 'node:net';
import type { Appliance } from './appliance.ts';
import { listen, readBody, selfSignedCertificate, type KeyPair, type Listening } from './http.ts';
import { errorReply } from './wire.ts';

/** Far above a declaration of 10,000 pools, and far below what would strain the process. */
const MAX_BODY_BYTES = 64 * 1024 * 1024;
/** Longer than clients keep an idle connection, so that a close does not race a request and pass for a fault. */
const KEEP_ALIVE_MS = 120_000;

export interface ServeOptions {
  host?: string;
  port?: number;
  tls?: KeyPair;
  maxBodyBytes?: number;
}

export interface ServedAppliance extends Listening, KeyPair {
  url: string;
}

export async function serveAppliance(appliance: Appliance, options: ServeOptions = {}): Promise<ServedAppliance> {
  const { host = '127.0.0.1', port = 0, maxBodyBytes = MAX_BODY_BYTES } = options;
  const { key, cert } = options.tls ?? (await selfSignedCertificate());

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = 'GET', url = '/' } = request;
    const headers = Object.fromEntries(Object.entries(request.headers).map(([name, value]) => [name, String(value)]));
    const body = await readBody(request, maxBodyBytes);
    const reply =
      body === undefined
        ? errorReply(413, `the request body exceeds ${maxBodyBytes} bytes`)
        : await appliance.handle({ method, url, headers, body });
    response.statusCode = reply.status;
    if (reply.contentType) response.setHeader('content-type', reply.contentType);
    response.end(reply.body);
  }

  const server = createServer({ key, cert, keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    answer(request, response).catch(() => request.socket.destroy());
  });
  const listening = await listen(server, host, port);
  return { ...listening, key, cert, url: `https://${isIPv6(host) ? `[${host}]` : host}:${listening.port}` };
}
