// One cluster's nodes and Calico blocks, as far as the way to its pods depends on them. All appliances share it.
import type { NetworkOptions } from '../../core/network/entries.ts';
import type { Block, Named, NodeNetwork } from '../../core/records.ts';
import { MultiMap } from '../../util/multimap.ts';
import type { Informer, InformerListener, Informers } from '../informers/informer.ts';
import type { ProblemBoard } from '../problems.ts';

export interface TopologyListener {
  nodeChanged(name: string): void;
  /** A watch has synced, failed or recovered. */
  stateChanged(): void;
}

export class Topology {
  readonly listeners = new Set<TopologyListener>();
  readonly #nodes: Informer<NodeNetwork>;
  readonly #blocks = new MultiMap<string, Block>();
  readonly #watches: Informer<Named>[];
  #changedAt = Infinity;

  constructor(
    informers: Informers,
    problems: ProblemBoard,
    options: NetworkOptions,
    labelSelector: string | undefined,
  ) {
    const stateChanged = (): void => {
      this.#changedAt = performance.now();
      const forbidden = this.#watches.map(({ failure }) => (failure?.reason === 'Forbidden' ? failure : undefined));
      problems.set(this, forbidden);
      for (const listener of this.listeners) listener.stateChanged();
    };
    const onNodes: InformerListener<NodeNetwork> = {
      stateChanged,
      changed: (previous, next) => this.#changed([(next ?? previous)?.name]),
    };
    const onBlocks: InformerListener<Block> = {
      stateChanged,
      changed: (previous, next) => {
        if (previous) this.#blocks.delete(previous.node, previous);
        if (next) this.#blocks.add(next.node, next);
        return this.#changed([previous?.node, next?.node]);
      },
    };
    this.#nodes = informers.open({ kind: 'nodenetworks', namespace: '', labelSelector }, onNodes);
    this.#watches = [this.#nodes];
    if (options.mode === 'routes' && options.cni === 'calico-k8s') {
      this.#watches.push(informers.open({ kind: 'blockaffinities', namespace: '' }, onBlocks));
    }
  }

  get hasSynced(): boolean {
    return this.#watches.every(({ everSynced }) => everSynced);
  }

  /** Since when every watch has been up to date. Infinity while one is not. */
  get currentSince(): number {
    return this.#watches.every(({ state, reconnecting }) => state === 'synced' && !reconnecting)
      ? this.#changedAt
      : Infinity;
  }

  node(name: string): NodeNetwork | undefined {
    return this.#nodes.records.get(name);
  }

  blocksOn(name: string): Block[] {
    return [...this.#blocks.get(name)];
  }

  #changed(nodes: (string | undefined)[]): boolean {
    for (const name of nodes) if (name) for (const listener of this.listeners) listener.nodeChanged(name);
    return true;
  }
}
