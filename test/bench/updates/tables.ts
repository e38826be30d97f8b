// The targets for direct member updates, and the tables of the scenarios on the modelled appliance.
import { figure, table, verdict } from '../markdown.ts';

const BUSY = { never: 'never', script: 'during scripts and saves', post: 'throughout every post' };
const ENTRANTS = ['direct', 'as3', 'CIS'];

/** Work, scenario, field, and the target for `direct` on the scenario's first appliance: a time, and a lead over CIS. */
const ROWS = [
  ['One pod replaced, p50', 'replace', 'p50', 100, 20],
  ['20 tenants change at once', 'at-once', 'max', 2000, 40],
  ['30 of 100 tenants churning, p50', 'steady', 'p50', 200],
  ['30 of 100 tenants churning, p99', 'steady', 'p99', 3000],
  ["The same while another tenant's post takes 40 s, p50", 'blocked', 'p50', 200],
  ["The same while another tenant's post takes 40 s, p99", 'blocked', 'p99', 3000],
  ['A node fails, 200 node pools', 'node-loss', 'max', 5000],
  ["One pod of 50,000, agent's time, p50", 'large', 'agent', 20],
  ["One pod of 50,000, with the API server's time, p50", 'large', 'withServer'],
];

const time = (wait) => (wait?.atLeast ? 'over ' : '') + figure(wait?.ms, 'ms');

function judge(ours, peer, limitMs, lead) {
  if (limitMs === undefined) return ['', ''];
  const isAhead = !lead || !peer || peer.ms / ours.ms >= lead;
  const target = `at most ${figure(limitMs, 'ms')}${lead && peer ? `, ${lead}x CIS` : ''}`;
  return [target, verdict(!ours.atLeast && ours.ms <= limitMs && isAhead)];
}

export function updateTable({ updates }) {
  const rows = ROWS.flatMap(([work, scenario, field, ...target]) => {
    const waitOf = (restBusy, name) => updates.get(`${scenario} ${restBusy} ${name}`)?.[field];
    const appliances = Object.keys(BUSY).filter((restBusy) => waitOf(restBusy, 'direct'));
    const peer = waitOf(appliances[0], 'CIS');
    return appliances.map((restBusy, at) => {
      const ours = waitOf(restBusy, 'direct');
      const times = [ours, waitOf(restBusy, 'as3'), peer].map(time);
      const lead = peer && !ours.atLeast ? (peer.atLeast ? 'over ' : '') + figure(peer.ms / ours.ms, 'x') : '';
      return [at === 0 ? work : '', BUSY[restBusy], ...times, lead, ...judge(ours, peer, ...(at === 0 ? target : []))];
    });
  });
  return table(
    'Member updates, at 1 s a request + 1 s a tenant + 2 s a save, and 20 ms a plain call',
    ['Work', '503 to plain calls', ...ENTRANTS, 'CIS / direct', 'Target', 'Result'],
    rows,
  );
}

export function callTable({ updates }) {
  const rows = [...updates].flatMap(([key, { calls }]) => {
    if (!calls) return [];
    const [scenario, restBusy, name] = key.split(' ');
    const counts = [calls.posts, calls.tenants, calls.writes, calls.others, calls.busy];
    return [[scenario, BUSY[restBusy], name, ...counts.map((count) => figure(count))]];
  });
  const kinds = ['Posts', 'Tenants in them', 'Member and node writes', 'Other calls', 'Of all, answered 503'];
  return table(
    'Calls to the appliance for each pod replaced',
    ['Scenario', '503 to plain calls', 'Program', ...kinds],
    rows,
  );
}
