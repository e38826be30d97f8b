// What hubsync assumes of an appliance, and how `hubsync check` tries each assumption.
import { isDeepStrictEqual } from 'node:util';
import type { As3 } from '../bigip/as3.ts';
import type { TenantResult } from '../core/batch/outcome.ts';
import { privateNodePath, type AdminState, type LiveMember } from '../core/live/reading.ts';
import type { MemberRef, WriteOutcome } from '../engine/ports.ts';
import { POOL, PORT, someIpv4, someIpv6, type Answer, type Members, type ScratchTenant } from './check-tenant.ts';
import { retried } from './patient.ts';

export interface Bench {
  as3: As3;
  tenant: ScratchTenant;
  stop: AbortSignal;
  /** What the direct updates have left on the device, and the lock key from before them. */
  direct?: { members: Members; lockKey: string | undefined };
}

export interface Trial {
  name: string;
  /** The trial that must have passed. */
  needs?: string;
  /** Returns what was seen, and throws what went wrong. */
  run: (bench: Bench) => Promise<string>;
  /** What a failure means for the user. */
  meaning: string;
}

/** One address is one node on the whole device, and someone else may use documentation addresses too. */
const ADDRESS_TRIES = 5;
const NO_ADDRESS = 'every documentation address that was tried is in use on the appliance';

function expect(holds: unknown, otherwise: string): asserts holds {
  if (!holds) throw new Error(otherwise);
}

function applied(answer: Answer): Extract<TenantResult, { kind: 'applied' }> {
  if (answer.kind === 'failed') throw new Error(`the post fails: ${answer.message}`);
  expect(answer.kind !== 'lockKeyRefused', 'AS3 refuses a lock key that is current');
  expect(answer.kind === 'applied', NO_ADDRESS);
  return answer;
}

async function login({ as3, tenant, stop }: Bench): Promise<string> {
  tenant.schemaVersion = await retried(() => as3.schemaVersion(), { stop });
  expect(!(await tenant.exists(stop)), `a tenant named ${tenant.name} exists already`);
  return `AS3 ${tenant.schemaVersion} answers; its tenants and the partitions can be listed`;
}

async function marker({ tenant, stop }: Bench): Promise<string> {
  let answer: Answer = { kind: 'addressTaken' };
  for (let tries = 0; answer.kind === 'addressTaken' && tries < ADDRESS_TRIES; tries++) {
    answer = await tenant.declare({ [someIpv4()]: 'enable', [someIpv6()]: 'disable' }, undefined, stop);
  }
  applied(answer);
  const stored = await tenant.stored(stop);
  expect(stored, 'the tenant is not in the stored copy after its post');
  expect(isDeepStrictEqual(stored.marker, tenant.marker), 'the marker does not read back as it was posted');
  expect(stored.digest === tenant.marker?.digest, 'the tenant does not read back as it was posted');
  return 'a tenant and its marker read back as they were posted';
}

async function lockKey({ tenant, stop }: Bench): Promise<string> {
  const first = (await tenant.stored(stop))?.lockKey;
  expect(first, 'AS3 gives no lock key');
  const next = applied(await tenant.declare(tenant.members, first, stop)).lockKey;
  const shown = (await tenant.stored(stop))?.lockKey;
  expect(next === shown, "the lock key that follows from a post's reply is not the one that AS3 shows");
  const stale = await tenant.declare(tenant.members, first, stop);
  expect(stale.kind !== 'applied', 'AS3 accepts a stale lock key');
  if (stale.kind !== 'lockKeyRefused') applied(stale);
  return 'a current key is accepted, and a stale one refused';
}

const statesOf = (members: Members): Record<string, AdminState> =>
  Object.fromEntries(Object.entries(members).map(([node, state]) => [node, `${state}d` as const]));

function shows(live: LiveMember[] | undefined, wanted: Record<string, AdminState>): boolean {
  const seen = live?.map(({ node, port, admin }) => `${node ?? ''} ${port} ${admin}`).sort();
  const listed = Object.entries(wanted).map(([node, admin]) => `${node} ${PORT} ${admin}`);
  return isDeepStrictEqual(seen, listed.sort());
}

async function liveReads({ as3: { device }, tenant, stop }: Bench): Promise<string> {
  const read = <T>(request: () => Promise<T>): Promise<T> => retried(request, { stop });
  const [{ name }, wanted] = [tenant, statesOf(tenant.members)];
  const pool = (await read(() => device.pools(name))).get(POOL);
  expect(shows(pool, wanted), "the tenant's pools do not list the members as they were posted");
  const unmonitored = pool?.every(({ monitor }) => monitor === 'none');
  expect(unmonitored, "a member without a monitor shows a monitor's state");
  expect(shows(await read(() => device.members(name, POOL)), wanted), 'the pool does not list its members as posted');
  expect(!(await read(() => device.members(name, `${POOL}_absent`))), 'a pool that does not exist lists members');
  const details = await read(() => device.memberDetails(name, POOL));
  const paths = (members: { path: string }[] = []): string[] => members.map(({ path }) => path).sort();
  expect(isDeepStrictEqual(paths(details), paths(pool)), 'the statistics do not name the members of the pool');
  const virtuals = [...(await read(() => device.virtuals(name))), ...(await read(() => device.virtualDetails(name)))];
  expect(virtuals.length === 0, 'virtual servers are listed that were not posted');

  const before = await read(() => device.storedVersion());
  applied(await tenant.declare(tenant.members, undefined, stop));
  expect(before !== (await read(() => device.storedVersion())), "the stored copy's version does not follow a post");
  return "pools, members, virtual servers, statistics and the stored copy's version";
}

async function directUpdates(bench: Bench): Promise<string> {
  const { as3, tenant, stop } = bench;
  const { writer, device } = as3;
  const write = (request: () => Promise<WriteOutcome>): Promise<WriteOutcome> =>
    retried(request, { stop, writes: true });
  const at = (node: string): MemberRef => ({
    tenant: tenant.name,
    pool: POOL,
    path: privateNodePath(tenant.name, node),
    port: PORT,
  });
  const wanted = new Map(Object.entries(statesOf(tenant.members)));
  /** Makes a call that should bring the member at `node` to this state, or remove it. */
  const change = async (
    node: string,
    state: AdminState | 'deleted',
    call: () => Promise<WriteOutcome>,
  ): Promise<void> => {
    await write(call);
    if (state === 'deleted') wanted.delete(node);
    else wanted.set(node, state);
    const live = await retried(() => device.members(tenant.name, POOL), { stop });
    expect(shows(live, Object.fromEntries(wanted)), `a member is not ${state} after the call that should make it so`);
  };

  const key = (await tenant.stored(stop))?.lockKey;
  const [kept = '', ipv6 = ''] = Object.keys(tenant.members);
  let added: string | undefined;
  for (let tries = 0; added === undefined && tries < ADDRESS_TRIES; tries++) {
    const node = someIpv4();
    if (!['taken', 'exists'].includes(await write(() => writer.addNode(tenant.name, node)))) added = node;
  }
  expect(added, NO_ADDRESS);
  const member = at(added);
  await change(added, 'enabled', () => writer.addMember(member));
  for (const admin of ['offline', 'enabled', 'disabled'] as const) {
    await change(added, admin, () => writer.setAdmin(member, { admin }));
  }
  await change(ipv6, 'deleted', () => writer.deleteMember(at(ipv6)));
  expect((await write(() => writer.deleteNode(at(ipv6).path))) === 'done', 'an unused node is not deleted');
  bench.direct = { members: { [kept]: 'enable', [added]: 'disable' }, lockKey: key };
  return 'members are added, forced offline, enabled, disabled and deleted';
}

async function postAfterThem({ tenant, stop, direct }: Bench): Promise<string> {
  const { changed } = applied(await tenant.declare(direct?.members ?? {}, direct?.lockKey, stop));
  expect(!changed, 'AS3 changes the device, though that has the declared members');
  return 'AS3 finds nothing to change';
}

const ONLY_DIRECT = 'The agent is not affected, since it changes members by AS3 alone.';

export const TRIALS: Trial[] = [
  {
    name: 'login',
    run: login,
    meaning: 'The agent cannot work until it reaches AS3 and iControl REST as an Administrator.',
  },
  {
    name: 'marker',
    needs: 'login',
    run: marker,
    meaning: 'Do not run the agent: it must be able to post tenants, and to recognise its own afterwards.',
  },
  {
    name: 'lock key',
    needs: 'marker',
    run: lockKey,
    meaning: "The agent relies on the key so as not to overwrite another writer's change. Try another release of AS3.",
  },
  {
    name: 'live reads',
    needs: 'marker',
    run: liveReads,
    meaning:
      "The agent works without them, from AS3's stored copy. It then misses edits by hand and monitors' verdicts.",
  },
  { name: 'direct updates', needs: 'live reads', run: directUpdates, meaning: ONLY_DIRECT },
  { name: 'post after them', needs: 'direct updates', run: postAfterThem, meaning: ONLY_DIRECT },
];

/** These follow once anything was posted, even after an interruption. */
export function closingTrials({ name }: ScratchTenant): Trial[] {
  return [
    {
      name: 'clean-up',
      run: async ({ tenant }) => {
        await tenant.remove();
        const late = tenant.inDoubt
          ? '; a post had no clear end, so look for its partition again in a few minutes'
          : '';
        return `the scratch tenant is gone${late}`;
      },
      meaning: `The scratch tenant may be left. Remove it with DELETE /mgmt/shared/appsvcs/declare/${name}`,
    },
    {
      // Last, since a save by anyone else in the meantime has kept the scratch tenant for the next boot.
      name: 'saving',
      needs: 'clean-up',
      run: async ({ as3 }) => {
        await as3.save();
        return 'the configuration is saved';
      },
      meaning: "The agent's changes would take effect, but a reboot would lose them until it posts them again.",
    },
  ];
}
