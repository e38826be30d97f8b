// What both simulated servers need from Node's HTTP stack: a certificate, bounded bodies and a prompt close.

import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import type { Readable } from 'node:stream';

export interface KeyPair {
  key: string;
  cert: string;
}

/** A certificate for localhost and the loopback addresses. An EC key takes milliseconds to make. */
export async function selfSignedCertificate(): Promise<KeyPair> {
  // Loaded on use, so that a program that never serves TLS does not pay for it at start-up.
  const { generate } = (await import('selfsigned')).default;
  const pems = await generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [
      { name: 'basicConstraints', cA: true },
      {
        name: 'subjectAltName',
        altNames: [
          { type: 2, value: 'localhost' },
          { type: 7, ip: '127.0.0.1' },
          { type: 7, ip: '::1' },
        ],
      },
    ],
  });
  return { key: pems.private, cert: pems.cert };
}

/** Undefined past the limit. The excess is read and dropped, so that the refusal still reaches the sender. */
export async function readBody(request: Readable, limitBytes: number): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  request.on('data', (chunk: Buffer) => {
    size += chunk.length;
    if (size <= limitBytes) chunks.push(chunk);
    else chunks.length = 0;
  });
  await once(request, 'end');
  return size <= limitBytes ? Buffer.concat(chunks).toString() : undefined;
}

export interface Listening {
  port: number;
  /** Stops listening and cuts every open connection. */
  close(): Promise<void>;
}

export async function listen(server: Server, host: string, port: number): Promise<Listening> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => {
    socket.setNoDelay(true);
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });
  await once(server.listen(port, host), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        for (const socket of sockets) socket.destroy();
      }),
  };
}
