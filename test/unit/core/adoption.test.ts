// A tenant without a marker is taken over only if nothing would be lost.
import { expect, it } from 'vitest';
import { adoptionLoss, contentsOf } from '../../../src/core/plan/adoption.ts';
import { endpointSlice, service } from '../../support/builders.ts';
import { bodyOf, entry, renderBody } from '../../support/view.ts';

const web = service('shop', 'web', { tenant: 'T' });
const running = [web, endpointSlice('shop', 'web', ['10.0.0.1'])];
const filled = (rest, member) => contentsOf(bodyOf({ pool0: [entry(['10.0.0.1'], member)] }, rest));
const loss = (present, manifests, members = [entry([])]) =>
  adoptionLoss(present, renderBody(bodyOf({ pool0: members }), manifests));

it.each([
  ['the same members', filled(), running],
  ['other pods', filled(), [web, endpointSlice('shop', 'web', ['10.0.0.2'])]],
  ['an empty pool without a Service', contentsOf(bodyOf({ pool0: [entry([])] })), []],
  ['the route domain written out', filled({ defaultRouteDomain: 0 }), running],
  ['an empty hand-made partition', { applications: [], filledPools: [] }, []],
])('adopts with %s', (_, present, manifests) => {
  expect(loss(present, manifests)).toBeUndefined();
});

it.each([
  ['application legacy', filled({ legacy: { class: 'Application' } }), running],
  ['objects outside any application', { applications: [''], filledPools: [] }, running],
  ['members of app/pool0', filled(), []],
  ['members of app/pool0 for want of ready pods', filled(), [web]],
  ['members of app/pool0 for want of ready pods', filled(), [web], [entry([]), entry(['10.9.9.9'])]],
  ['members of app/pool0', filled(), [], [entry([]), entry(['10.9.9.9'])]],
  ['route domain from 5 to 0', filled({ defaultRouteDomain: 5 }), running],
  ['move nodes', filled({}, { shareNodes: true }), running],
])('holds, and names the cost: %s', (cost, ...given) => {
  expect(loss(...given)).toContain(cost);
});
