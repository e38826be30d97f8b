// Plays a sequence against an appliance, real or simulated, through the same requests, and checks every step.
import { expect } from 'vitest';
import { DECLARE } from '../../unit/sim/support.ts';

const WORDS = { 'declaration failed': 'failed' };

/** `call(line, json)` resolves to `{ status, body, json }`. */
export async function play(steps, call, byHand) {
  let pools = {};
  let shown;
  for (const [index, step] of steps.entries()) {
    const version = step.version && (await newestVersion(call));
    if (step.edit) byHand[step.edit](...step.args);
    const reply = step.edit
      ? { status: 200 }
      : await call(step.line, step.keyed ? withKeys(step.body, shown) : step.body);
    if (step.version)
      expect((await newestVersion(call)) === version ? 'same' : 'new', `step ${index + 1}`).toBe(step.version);
    if (step.line?.includes('showHash')) shown = reply.json;
    pools = step.pools ?? pools;
    const label = `step ${index + 1}, answered ${JSON.stringify(reply.json?.results ?? reply.json)}`;
    expect({ gives: summary(reply), pools: await livePools(call) }, label).toEqual({ gives: step.gives, pools });
    if (step.says) expect(reply.body, label).toContain(step.says);
    if (step.stored) expect(await storedTenants(call), label).toEqual(step.stored);
  }
}

const tenantsOf = (declaration = {}) => Object.keys(declaration).filter((key) => declaration[key].class === 'Tenant');
const storedTenants = async (call) => tenantsOf((await call(`GET ${DECLARE}`)).json).sort();

async function newestVersion(call) {
  const { items = [] } = (await call('GET /mgmt/tm/ltm/data-group/internal?$select=name')).json;
  const names = items.map(({ name }) => name).filter((name) => name.startsWith('____appsvcs_declaration-'));
  return names.sort().at(-1);
}

function withKeys(body, shown) {
  const keyed = structuredClone(body);
  for (const name of tenantsOf(keyed.declaration)) {
    keyed.declaration[name].optimisticLockKey = shown[name].optimisticLockKey;
  }
  return keyed;
}

function summary({ status, json = {} }) {
  if (!json.results) return json.tenant ? `${status} names ${json.tenant}` : String(status);
  const results = json.results.map(({ tenant = 'none', code, message }) => {
    const word = code === 200 ? message : (WORDS[message] ?? `error ${code}`);
    return `${tenant}: ${word}`;
  });
  return `${status} ${results.join(', ')}`;
}

async function livePools(call) {
  const { items = [] } = (await call('GET /mgmt/tm/ltm/pool?expandSubcollections=true')).json;
  const membersOf = ({ items: members = [] }) => members.map(describeMember).sort();
  return Object.fromEntries(items.map(({ fullPath, membersReference }) => [fullPath, membersOf(membersReference)]));
}

function describeMember({ fullPath, session, state, ratio, priorityGroup }) {
  const traits = [
    session === 'user-disabled' && (state === 'user-down' ? 'offline' : 'disabled'),
    ratio !== 1 && `ratio ${ratio}`,
    priorityGroup !== 0 && `priority ${priorityGroup}`,
  ];
  return [fullPath, ...traits.filter(Boolean)].join(' ');
}
