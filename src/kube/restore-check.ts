// Finds watches that wait in the future. After etcd is restored from a backup, a watch that resumes from a later
// revision is answered with 200 and silence. A lost connection gives that away, but a front that spreads requests over
// several API servers keeps its connections, so the revision is also compared after a watch is interrupted.
import { sleep } from '../util/time.ts';

/** All the interruptions within this time share one request. */
const GATHER_MS = 5000;
/** Resetting a thousand streams at once stalls their HTTP/2 connection. */
const RELIST_GAP_MS = 5;

export interface Follower {
  /** Undefined while it is about to list anyway. */
  version(): string | undefined;
  serverVersion(): Promise<string>;
  relist(): void;
}

/** One for each resource, since two resources may be stored in different etcd clusters. */
export class RestoreCheck {
  readonly followers = new Set<Follower>();
  #due = false;
  #running = false;

  schedule(): void {
    this.#due = true;
    if (!this.#running) void this.#run();
  }

  async #run(): Promise<void> {
    this.#running = true;
    while (this.#due) {
      await sleep(GATHER_MS);
      this.#due = false;
      await this.#check();
    }
    this.#running = false;
  }

  async #check(): Promise<void> {
    const resumed = [...this.followers].filter((each) => each.version() !== undefined);
    const versionOf = (follower: Follower): number => Number(follower.version());
    const [furthest] = resumed.sort((a, b) => versionOf(b) - versionOf(a));
    if (!furthest) return;
    const seen = versionOf(furthest);
    // Whatever fails this request fails watches too, and they schedule another.
    const current = Number(await furthest.serverVersion().catch(() => undefined));
    if (!(current < seen)) return;
    // The others may hold changes from after the backup too, at revisions that the server has reached again.
    for (const follower of resumed) {
      follower.relist();
      await sleep(RELIST_GAP_MS);
    }
  }
}
