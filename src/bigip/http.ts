// HTTPS to one appliance, with its certificate verified or pinned.
import type { TLSSocket } from 'node:tls';
import { buildConnector, Client } from 'undici';
import { ApplianceFault } from '../engine/ports.ts';
import { messageOf } from '../util/text.ts';

/** No longer than a lease outlasts its holder's right to write, so that a post cannot leave after a takeover. */
const CONNECT_TIMEOUT_MS = 5000;
/** AS3 answers 202 after 45 s, and its framework gives up at 60 s. */
const REPLY_TIMEOUT_MS = 70_000;
const MAX_REPLY_BYTES = 256 * 1024 * 1024;

export interface HttpRequest {
  method: 'GET' | 'POST' | 'DELETE';
  path: string;
  headers: Record<string, string>;
  body?: string | undefined;
}

export interface HttpReply {
  status: number;
  text: string;
}

/** Throws an ApplianceFault when there is no reply. */
export type Send = (request: HttpRequest) => Promise<HttpReply>;

export interface Trust {
  insecure: boolean;
  /** SHA-256 fingerprints in lower-case hex. Any of them stands in for a chain and a name. */
  fingerprints: string[];
  /** Asked for each connection, so that a renewed authority is picked up. Undefined means Node's own. */
  authorities: () => Promise<string[] | undefined>;
}

async function connect(
  options: buildConnector.Options,
  { insecure, fingerprints, authorities }: Trust,
): Promise<TLSSocket> {
  const ca = insecure ? undefined : await authorities();
  // The verdict is read below, before anything is sent, so that a refusal can show the certificate's fingerprint.
  const connector = buildConnector({
    ca,
    // As in CIS, an intermediate authority or the certificate itself will do.
    allowPartialTrustChain: true,
    rejectUnauthorized: false,
    maxCachedSessions: 0,
    timeout: CONNECT_TIMEOUT_MS,
  });
  const socket = await new Promise<TLSSocket>((resolve, reject) => {
    connector(options, (error, opened) => (error ? reject(error) : resolve(opened as TLSSocket)));
  });
  const fingerprint = socket.getPeerX509Certificate()?.fingerprint256.replaceAll(':', '').toLowerCase() ?? '';
  if (fingerprints.length > 0 ? fingerprints.includes(fingerprint) : insecure || socket.authorized) return socket;
  socket.destroy();
  const why =
    fingerprints.length > 0 ? 'is not the pinned one' : `is not trusted (${String(socket.authorizationError)})`;
  throw new ApplianceFault(
    'unavailable',
    `the appliance's certificate ${why}; pass --bigip-ca-file, or check on the appliance that this is its certificate and pass ` +
      `--bigip-cert-sha256=${fingerprint}`,
  );
}

export function httpsSender(url: URL, trust: Trust): Send {
  const client = new Client(url.origin, {
    headersTimeout: REPLY_TIMEOUT_MS,
    bodyTimeout: REPLY_TIMEOUT_MS,
    maxResponseSize: MAX_REPLY_BYTES,
    connect: (options, callback) => {
      connect(options, trust).then(
        (socket) => callback(null, socket),
        (error: unknown) => {
          const message = `cannot connect to the appliance (${messageOf(error)}); check --bigip-url and the network`;
          callback(error instanceof ApplianceFault ? error : new ApplianceFault('unavailable', message), null);
        },
      );
    },
  });
  return async (request) => {
    try {
      const { statusCode, body } = await client.request(request);
      return { status: statusCode, text: await body.text() };
    } catch (error) {
      throw error instanceof ApplianceFault
        ? error
        : new ApplianceFault('unknown', `no reply from the appliance (${messageOf(error)})`);
    }
  };
}
