// Works the simulated appliances of a test: adds a second one, holds posts back, and reads members' states.
import { X509Certificate } from 'node:crypto';
import { startAppliance } from './stage.ts';
import { until } from './wait.ts';

/** The cost of a post in the end-to-end runs. */
export const SLOW_APPLIANCE = { requestMs: 2000 };

/** A live pool as `{ address: adminState }`. */
export function statesOf(appliance, pool) {
  return Object.fromEntries(appliance.members(pool).map(({ address, adminState }) => [address, adminState]));
}

/** Keeps posts from reaching the appliance, after the first `skip`, until `release` or `discard`. */
export function holdPosts(appliance, { skip = 0 } = {}) {
  const handle = appliance.handle.bind(appliance);
  const held = [];
  let seen = 0;
  appliance.handle = async (request) => {
    const isPost = request.method === 'POST' && request.url.includes('/declare');
    if (isPost && ++seen > skip) await new Promise((resolve) => held.push(resolve));
    return handle(request);
  };
  const discard = () => (appliance.handle = handle);
  return {
    arrived: () => until(() => held.length > 0, { label: 'a post to arrive' }),
    discard,
    release() {
      discard();
      for (const resolve of held) resolve();
    },
  };
}

/** Another appliance beside `first`, with the flags that add it and pin both certificates. */
export async function startPeer(first, options, finished) {
  const peer = await startAppliance(options, finished);
  const pins = [first, peer].map(
    ({ server }) => `--bigip-cert-sha256=${new X509Certificate(server.cert).fingerprint256}`,
  );
  return { ...peer, args: [`--bigip-url=${peer.server.url}`, ...pins] };
}

export const hostOf = ({ server }) => new URL(server.url).host;
