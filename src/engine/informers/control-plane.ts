// Until when the control plane was cut off from its nodes, that is, over half of them and at least two were Unknown.
// The agent may have been cut off too, or not running, so the nodes' own word counts as well as what it has seen.
import type { Node } from '../../core/records.ts';

export class CutOffClock {
  readonly #nodes: () => Iterable<Node>;
  #seenUntil = -Infinity;
  /** Worked out when it is first asked for after a change. */
  #reportedUntil: number | undefined;

  constructor(nodes: () => Iterable<Node>) {
    this.#nodes = nodes;
  }

  /** Infinity while it lasts. */
  get until(): number {
    this.#reportedUntil ??= reportedUntil([...this.#nodes()]) - Date.now() + performance.now();
    return Math.max(this.#seenUntil, this.#reportedUntil);
  }

  /** Call after each change to a node. Returns whether a cut-off has begun or ended. */
  count(unknown: number, all: number): boolean {
    this.#reportedUntil = undefined;
    const [was, is] = [this.#seenUntil === Infinity, unknown >= quorum(all)];
    if (was !== is) this.#seenUntil = is ? Infinity : performance.now();
    return was !== is;
  }
}

function quorum(all: number): number {
  return Math.max(2, Math.floor(all / 2) + 1);
}

/** The last time of day at which a quorum of these nodes was yet to turn Ready. */
function reportedUntil(nodes: Node[]): number {
  const times = nodes.flatMap(({ status, readySince }) => (status === 'Unknown' ? Infinity : (readySince ?? [])));
  return Float64Array.from(times).sort().at(-quorum(nodes.length)) ?? -Infinity;
}
