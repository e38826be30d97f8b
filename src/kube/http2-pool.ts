// Shares a few HTTP/2 connections among thousands of watches, and drops those that freeze.
import { once } from 'node:events';
import { connect, type ClientHttp2Session, type ClientHttp2Stream, type OutgoingHttpHeaders } from 'node:http2';
import { isIP } from 'node:net';
import { connect as connectTls } from 'node:tls';
import type { KubeAccess } from './credentials.ts';

export const CONNECT_TIMEOUT_MS = 10_000;
/** A quiet watch sends nothing, so only pings show that a connection is frozen: within two intervals. */
const PING_INTERVAL_MS = 15_000;
/** The default of 64 KiB would make a large list wait for the network's round trip again and again. */
const WINDOW_BYTES = 4 * 1024 * 1024;
/** A front that offers only HTTP/1.1 may be one of several, or be replaced. Asking again costs one handshake. */
const RETRY_HTTP2_MS = 60_000;

export interface Http2Options {
  pingIntervalMs?: number;
  /** Called when the server stops offering HTTP/2, and when it offers it again. */
  onProtocol?: (http2: boolean) => void;
}

export class Http2Pool {
  readonly #options: Http2Options;
  /** Connections that take new requests, with the number of open streams. */
  readonly #sessions = new Map<ClientHttp2Session, number>();
  #connecting: Promise<void> | undefined;
  /** When the last handshake ended without HTTP/2, if it did. */
  #declinedAt: number | undefined;

  constructor(options: Http2Options) {
    this.#options = options;
  }

  /** Undefined while the server speaks only HTTP/1.1. */
  async request(access: KubeAccess, headers: OutgoingHttpHeaders): Promise<ClientHttp2Stream | undefined> {
    for (;;) {
      for (const [session, streams] of this.#sessions) {
        if (session.closed || session.destroyed || streams >= (session.remoteSettings.maxConcurrentStreams ?? 100)) {
          continue;
        }
        const stream = session.request(headers);
        this.#count(session, 1);
        return stream.once('close', () => this.#count(session, -1));
      }
      if (this.#declinedAt !== undefined && performance.now() - this.#declinedAt < RETRY_HTTP2_MS) return undefined;
      await (this.#connecting ??= this.#connect(access).finally(() => (this.#connecting = undefined)));
    }
  }

  /** Open streams run to their end; new requests get new connections. */
  retire(): void {
    for (const session of this.#sessions.keys()) session.close();
  }

  #count(session: ClientHttp2Session, step: number): void {
    const streams = this.#sessions.get(session);
    if (streams !== undefined) this.#sessions.set(session, streams + step);
  }

  async #connect({ server, tls }: KubeAccess): Promise<void> {
    const host = server.hostname.replace(/^\[|\]$/g, '');
    const port = Number(server.port || 443);
    const socket = connectTls({
      host,
      port,
      servername: isIP(host) ? undefined : host,
      ...tls,
      ALPNProtocols: ['h2', 'http/1.1'],
    });
    let session: ClientHttp2Session | undefined;
    const timeout = setTimeout(
      () => (session ?? socket).destroy(new Error('connecting timed out')),
      CONNECT_TIMEOUT_MS,
    );
    try {
      await once(socket, 'secureConnect');
      const offered = socket.alpnProtocol === 'h2';
      if (offered !== (this.#declinedAt === undefined)) this.#options.onProtocol?.(offered);
      this.#declinedAt = offered ? undefined : performance.now();
      if (!offered) {
        socket.destroy();
        return;
      }
      const opened = connect(server.origin, {
        createConnection: () => socket,
        settings: { initialWindowSize: WINDOW_BYTES },
      });
      session = opened;
      // Until the server's settings arrive, its stream limit is unknown.
      await new Promise((resolve, reject) => {
        opened.once('remoteSettings', resolve).on('error', reject);
        opened.once('close', () => reject(new Error('the connection closed')));
      });
      opened.setLocalWindowSize(WINDOW_BYTES);
      this.#supervise(opened, () => socket.destroy());
    } finally {
      clearTimeout(timeout);
    }
  }

  /** On GOAWAY Node closes the session gracefully by itself, so it takes no new streams while the old ones go on. */
  #supervise(session: ClientHttp2Session, cut: () => void): void {
    let answered = true;
    const pings = setInterval(() => {
      if (!answered) {
        session.destroy(new Error('the connection stopped answering'));
        cut();
      } else if (!session.destroyed) {
        // Node cancels pings on a closing session, so there a frozen watch cannot be told from a quiet one. It is
        // given one more interval and then moves to a new connection.
        answered = false;
        session.ping((error) => (answered = !error));
      }
    }, this.#options.pingIntervalMs ?? PING_INTERVAL_MS).unref();
    this.#sessions.set(session, 0);
    session.once('close', () => {
      clearInterval(pings);
      this.#sessions.delete(session);
    });
  }
}
