// Reading the annotations that name Services, Secrets and clusters, and recording where members came from.
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { readOrigins, recordOrigins, sourceOf as sourceAt } from '../../../src/core/resolve/origins.ts';
import { declaration, podAddress, podAddresses } from '../../support/builders.ts';
import { referring } from '../../support/references.ts';
import { tenantWith } from '../../support/tenants.ts';
import { bodyOf, entry, problemIn, sourceOf } from '../../support/view.ts';

const TEMPLATE = declaration(
  tenantWith('shop', {
    fixed: { class: 'Pool', members: [entry(['192.0.2.1'])] },
    tiers: { class: 'Pool', members: [entry([]), entry([], { priorityGroup: 10 })] },
    site: { class: 'Certificate' },
    useCert: { class: 'Certificate' },
    pasted: { class: 'Certificate', privateKey: 'hunter2' },
  }),
);
const read = (references) => sourceOf(TEMPLATE, { ...referring(references), clusterNames: ['blue', 'green'] });

it('puts references into the settings, whatever their order and spacing', () => {
  const templates = [
    { services: { 'shop/app/pool0': ['b/web', 'a/web'] }, clusters: 'green=drain,blue' },
    { services: '{ /shop/app/pool0: [a/web, b/web, a/web] }', clusters: ' blue\n green=drain ' },
    { services: '# web\r\nshop/app/pool0:\t[a/web,\tb/web,]\r\n', clusters: 'blue,\tgreen=drain,\r\n' },
    { services: '  shop/app/pool0:\n    - "a/web"\n    - b/web\n\n', clusters: 'blue green=drain' },
  ].map((each) => read({ ...each, certificates: { 'shop/app/site': 'shop/web-tls' } }).tenants.get('shop').template);
  expect(templates[0].settings).toMatchObject({
    services: { 'app/pool0': ['a/web', 'b/web'] },
    certificates: { 'app/site': 'shop/web-tls' },
    clusters: { blue: 'active', green: 'drain' },
  });
  for (const { digest } of templates) expect(digest).toBe(templates[0].digest);
});

it.each([
  ['services', 'shop/web', 'must have lines such as'],
  ['services', 'shop/app/pool0: [a/b', 'line 1'],
  ['services', { 'app/pool0': 'a/b' }, 'each key must be tenant/application/name'],
  ['services', { 'shpo/app/pool0': 'a/b' }, 'shpo/app/pool0: the template declares no such tenant'],
  ['services', { 'shop/app/pool9': 'a/b' }, 'shop/app/pool9: the tenant has no such pool'],
  ['services', { 'shop/app/fixed': 'a/b' }, 'the pool has no slot'],
  ['services', { 'shop/app/tiers': 'a/b' }, 'one key: app/tiers/0, app/tiers/10'],
  ['services', { 'shop/app/tiers/10': 'a/b' }, 'one key: app/tiers/0, app/tiers/10'],
  ['services', { 'shop/app/pool0/5': 'a/b' }, 'one key: app/pool0/0'],
  ['services', { 'shop/app/pool0': 'web' }, 'must be namespace/name'],
  ['services', { 'shop/app/pool0': [] }, 'must be namespace/name'],
  ['services', { 'shop/app/pool0': 'a/b,type=x' }, 'must be namespace/name'],
  ['services', { 'shop/app/pool0': 'a/b', '/shop/app/pool0': 'a/c' }, 'named twice'],
  ['certificates', { 'shop/app/pool0': 'a/b' }, 'no such object of class Certificate'],
  ['certificates', { 'shop/app/site': ['a/b'] }, 'must be namespace/name'],
  ['certificates', { 'shop/app/useCert': 'a/b' }, 'rename it'],
  ['certificates', { 'shop/app/pasted': 'a/b' }, 'remove its privateKey'],
  ['clusters', 'blue, grene', 'the agent has no cluster grene, only blue, green'],
  ['clusters', 'blue=drained', 'must list names of clusters'],
  ['clusters', 'blue, blue=drain', 'listed twice'],
  ['clusters', 'Blue', 'the agent has no cluster Blue'],
  ['clusters', 'blue, green = drain', 'must list names of clusters'],
  ['services', 'shop/app/pool0: a/b\nshop/app/pool0: a/c', 'line 2'],
  ['services', 'shop/app/pool0: a/b, a/c', 'or a list of those in […]'],
  ['services', 'shop/app/pool0: Shop/Web', 'in lower case'],
  ['clusters', ' ', 'lists no cluster'],
])('refuses hubsync.io/%s: %j', (name, value, message) => {
  const problem = problemIn(read({ [name]: value }));
  expect(problem).toMatchObject({ reason: 'InvalidTemplate', message: expect.stringContaining(message) });
  expect(problem.message).toContain(`annotation hubsync.io/${name}, `);
});

it('reads back the source of every member, however the entries are grouped and ordered', () => {
  const member = fc.record({
    address: fc.nat(40).map(podAddress),
    port: fc.constantFrom(80, 443),
    source: fc.constantFrom('blue', 'green', 'green:a/b', undefined),
    group: fc.nat(2),
  });
  const property = fc.property(
    fc.uniqueArray(member, { selector: (each) => each.address + ' ' + each.port, size: 'large' }),
    (members) => {
      const addresses = (test) => members.filter(test).map(({ address }) => address);
      const shares = [80, 443].flatMap((port) =>
        ['blue', 'green', 'green:a/b'].map((source) => ({
          source,
          port,
          addresses: addresses((each) => each.port === port && each.source === source).sort(),
        })),
      );
      const entries = [80, 443].flatMap((port) =>
        [0, 1, 2].map((group) =>
          entry(
            addresses((each) => each.port === port && each.group === group),
            { servicePort: port },
          ),
        ),
      );
      const body = bodyOf({ pool0: entries });
      const found = readOrigins(recordOrigins({ 'app/pool0': shares }, body), body)['app/pool0'];
      expect(members.map(({ address, port }) => sourceAt(found, address, port))).toEqual(
        members.map(({ source }) => source),
      );
    },
  );
  fc.assert(property, { seed: 1 });
});

it('records 50,000 members of two networks in a dozen characters', () => {
  const [blue, green] = [podAddresses(25_000), podAddresses(25_000, 70_000)].map((list) => list.sort());
  const shares = Object.entries({ blue, green }).map(([source, addresses]) => ({ source, port: 8080, addresses }));
  const recorded = recordOrigins({ 'app/pool0': shares }, bodyOf({ pool0: [entry([...blue, ...green])] }));
  expect(recorded['app/pool0'].members).toBe('25000a25000b');
});
