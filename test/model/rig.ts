// The real engine, reflector and AS3 client, joined to in-memory servers. `crash` ends it without a word, as kill -9.
import { setMaxListeners } from 'node:events';
import { As3 } from '../../src/bigip/as3.ts';
import { Session } from '../../src/bigip/session.ts';
import { Engine } from '../../src/engine/engine.ts';
import { ApplianceFault } from '../../src/engine/ports.ts';
import { KubeCluster } from '../../src/kube/cluster.ts';
import { Reflector } from '../../src/kube/reflector.ts';

const OPTIONS = {
  scope: ['hub'],
  ownerId: 'us',
  hubMode: false,
  memberType: 'auto',
  endpointSource: 'endpointslices',
  drain: true,
  useNodeInternal: true,
  reservedPartitions: [],
  defaultRouteDomain: 0,
  deleteDelayMs: 10_000,
  maxDeletions: 5,
  verifyIntervalMs: 60_000,
  postDelayMs: 0,
};
const REPLY_TIMEOUT_MS = 70_000;

export const FAKED = { toFake: ['setTimeout', 'clearTimeout', 'setImmediate', 'Date', 'performance'] };

export function startRig({ api, appliance, onPost = () => {}, onProblem = () => {} }) {
  const life = new AbortController();
  setMaxListeners(0, life.signal);
  const send = (request) =>
    new Promise((resolve, reject) => {
      if (life.signal.aborted) return;
      if (request.path.endsWith('/declare')) onPost(JSON.parse(request.body).declaration);
      const fail = () => reject(new ApplianceFault('unknown', 'no reply'));
      const timeout = setTimeout(fail, REPLY_TIMEOUT_MS);
      appliance
        .handle({ ...request, url: request.path })
        .then(({ status, body }) => life.signal.aborted || resolve({ status, text: body }), fail)
        .finally(() => clearTimeout(timeout));
    });
  const session = new Session(send, () => ({ username: 'admin', password: 'admin' }));
  const engine = new Engine(OPTIONS, {
    cluster: new KubeCluster(api, new Reflector(api), 'endpointslices'),
    balancers: [new As3('bigip', session)],
    reporter: { problem: onProblem, posted() {}, event() {}, rendered() {} },
  });
  const failure = engine.run(life.signal);
  return {
    engine,
    failure,
    crash() {
      life.abort();
      api.cutWatches();
    },
  };
}
