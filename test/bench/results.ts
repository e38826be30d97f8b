// Collects what the scenarios measure, and makes the report of it.
import { execFileSync } from 'node:child_process';
import { availableParallelism, cpus, loadavg, machine, totalmem } from 'node:os';
import { program } from '../support/programs.ts';
import { figure, table, verdict } from './markdown.ts';
import { latencyTable, targetTable } from './targets.ts';
import { callTable, updateTable } from './updates/tables.ts';

const PROBE_LIMIT_MS = 1000;

const versionOf = (command) => execFileSync(command, ['--version'], { encoding: 'utf8' }).trim();

export class Results {
  /** By scenario, size and program, as in `latency 200 CIS`. */
  comparisons = new Map();
  /** By scenario, `restBusy` and entrant, as in `replace script direct`. */
  updates = new Map();
  /** `[scenario, share]`. Entrants that run side by side slow each other down on a busy machine. */
  processorUse = [];
  /** By shape and then size: a list of `[measure, value, unit]`. */
  shapes = new Map();
  traffic = [];
  /** The slowest probe of each scenario. */
  probes = new Map();
  soak = '';
  failures = [];
  #warnings = new Map();
  #loadAtStart = loadavg()[0];

  noteWarning(reason, message) {
    const { count = 0, example = message } = this.#warnings.get(reason) ?? {};
    this.#warnings.set(reason, { count: count + 1, example });
  }

  noteProbe(scenario, ms) {
    if (ms !== undefined) this.probes.set(scenario, Math.max(ms, this.probes.get(scenario) ?? 0));
  }

  report(options) {
    const traffic = this.traffic.map(([label, ...counts]) => [label, ...counts.map((count) => figure(count))]);
    const probes = [...this.probes].map(([name, ms]) => [name, figure(ms, 'ms'), verdict(ms <= PROBE_LIMIT_MS)]);
    const processorUse = this.processorUse.map(([name, share]) => [name, figure(100 * share, '%')]);
    const warnings = [...this.#warnings].map(([reason, { count, example }]) => [reason, count, example]);
    return [
      this.#setting(options),
      targetTable(this),
      latencyTable(this),
      updateTable(this),
      callTable(this),
      table('Processors in use during those scenarios', ['Scenario', 'Share'], processorUse),
      table('Growth', ['Shape', 'Measure', 'Smaller', 'Larger', 'Growth', 'Target', 'Result'], this.#growthRows()),
      table('Filtering', ['Work', 'Events', 'Filtered out', 'Tenants rendered', 'Tenants posted', 'Posts'], traffic),
      this.soak,
      table('Probes', ['Scenario', 'Slowest /healthz', 'Within 1 s'], probes),
      table("Warnings in hubsync's log", ['Reason', 'Lines', 'First'], warnings),
      table('Failures', ['Step', 'Error'], this.failures),
    ]
      .filter(Boolean)
      .join('\n');
  }

  #setting({ node, nodeArgs, peerArgs }) {
    const facts = [
      `${availableParallelism()} cores of ${cpus()[0].model} (${machine()})`,
      figure(totalmem() / 2 ** 30, 'GiB'),
      `load ${figure(this.#loadAtStart)} at the start`,
      ['Node', versionOf(node), ...nodeArgs].join(' '),
      versionOf(program('kube-apiserver')),
      ...(peerArgs.length > 0 ? [`CIS with ${peerArgs.join(' ')}`] : []),
    ];
    return `${facts.join(', ')}. The appliance is simulated, and its costs are a model.\n`;
  }

  #growthRows() {
    return [...this.shapes].flatMap(([{ name, sizes, unit: input }, bySize]) => {
      const [smaller, larger] = sizes.map((size) => bySize.get(size));
      const limit = sizes[1] / sizes[0];
      return (smaller ?? larger).map(([measure, , unit, judged = true], index) => {
        const [from, to] = [smaller?.[index][1], larger?.[index][1]];
        const shape = index === 0 ? `${name}: ${sizes.map((size) => figure(size)).join(' and ')} ${input}` : '';
        const cells = [shape, measure, figure(from, unit), figure(to, unit)];
        if (!judged || !Number.isFinite(to / from)) return [...cells, '', '', ''];
        return [...cells, figure(to / from, 'x'), `at most ${limit}x`, verdict(to / from <= limit)];
      });
    });
  }
}
