// Real AS3 on the stub device, behind a management port on loopback.
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { listen, selfSignedCertificate } from '../../src/sim/http.ts';
import { startWorker } from './as3/host.ts';
import { checkout } from './checkout.ts';
import { Device } from './device/device.ts';
import { BASIC, createFront } from './front.ts';

function serve(server, handle) {
  server.on('request', async (request, response) => {
    const { method, url: path, headers } = request;
    const { status, body } = await text(request)
      .then((sent) => handle({ method, path, headers, body: sent }))
      .catch((error) => ({ status: 400, body: JSON.stringify({ code: 400, message: error.message }) }));
    response.writeHead(status, { 'content-type': 'application/json; charset=UTF-8' }).end(body);
  });
  return listen(server, '127.0.0.1', 0);
}

/** The account is `admin`, with the password `admin`. `AS3_LOG=1` prints AS3's log. */
export async function startRealAs3() {
  const as3Dir = checkout();
  const log = process.env.AS3_LOG ? console.error : () => {};
  const device = new Device();
  const posts = [];
  const listeners = new Set();
  let worker;

  const tokens = new Map();
  const front = createFront({ device, tokens, as3: () => worker });
  async function handle(request) {
    const reply = await front(request);
    if (request.method === 'POST' && request.path.startsWith('/mgmt/shared/appsvcs/declare')) {
      posts.push({ tenants: tenantsIn(request.body), status: reply.status });
    }
    for (const listener of listeners) listener(request, reply);
    return reply;
  }

  const tls = await selfSignedCertificate();
  const inner = await serve(http.createServer(), (request) => device.handle(request));
  const outer = await serve(https.createServer(tls), handle);

  /** Kills and starts AS3, keeping the device. */
  async function restart() {
    const old = worker;
    worker = undefined;
    await old?.stop();
    worker = await startWorker({ as3Dir, devicePort: inner.port, log });
  }

  const stop = () => Promise.all([worker?.stop(), inner.close(), outer.close()]);
  await restart().catch(async (error) => {
    await stop();
    throw error;
  });
  const fresh = device.config.snapshot();

  return {
    url: `https://127.0.0.1:${outer.port}`,
    cert: tls.cert,
    device,
    /** Each answered post to `/declare`, as `{ tenants, status }`. */
    posts,
    /** Calls `listener(request, reply)` before each reply leaves the management port, until the returned function is called. */
    onReply(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    restart,
    stop,
    /** AS3 gives up on the next script at once instead of after 30 s. The returned function then applies it. */
    lateScript() {
      const apply = device.holdScript();
      worker.hurry(true);
      return () => {
        worker.hurry(false);
        apply();
      };
    },
    /** The login tokens that have not been revoked. */
    activeTokens: () => [...tokens.keys()],
    /** Empties the device, and with it AS3's stored copy, in far less time than a new start takes. */
    wipe: () => device.config.restore(fresh),
    /** A request without a socket. `line` is a method and a path. */
    async call(line, json = undefined, headers = {}) {
      const [method, path] = line.split(' ');
      const request = { method, path, headers: { authorization: BASIC, ...headers }, body: JSON.stringify(json) ?? '' };
      const { status, body } = await handle(request);
      return { status, body, json: body ? JSON.parse(body) : undefined };
    },
  };
}

function tenantsIn(body) {
  const request = JSON.parse(body);
  const declaration = request.declaration ?? request;
  return Object.keys(declaration).filter((key) => declaration[key]?.class === 'Tenant');
}
