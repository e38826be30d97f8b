// Plain iControl REST calls: how names go into URLs, and how many calls run at once and for how long.
import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import type { JsonObject } from '../core/json.ts';
import { ApplianceFault, type MemberRef, type PostOptions } from '../engine/ports.ts';
import { sleep } from '../util/time.ts';
import type { HttpRequest } from './http.ts';
import { isMissing } from './icontrol-replies.ts';
import type { Reply, Session } from './session.ts';

export const LTM = '/mgmt/tm/ltm';
export const PARTITIONS = '/mgmt/tm/auth/partition';
/** Calls may take only half of the connections, so that calls which hang never keep a post waiting. */
const AT_ONCE = 4;
/** Most calls take milliseconds, and the slowest statistics that users report take 30 s. */
const DEADLINE_MS = 40_000;
/** The reason given to `abort`. Without one, the end of every call would create an exception and its stack. */
const ENDED = new Error('the call was given up');

/** An object's path as one segment of a URL. */
export function inUrl(path: string): string {
  return path
    .split('/')
    .map((name) => encodeURIComponent(name).replaceAll('~', '%7E').replaceAll('%3A', ':'))
    .join('~');
}

export const inPartition = (name: string): string => `$filter=${encodeURIComponent(`partition eq ${name}`)}`;

/** `pool` is `application/pool`. */
export const membersUrl = (tenant: string, pool: string): string =>
  `${LTM}/pool/${inUrl(`/${tenant}/${pool}`)}/members`;

export const memberPath = ({ path, port }: MemberRef): string => `${path}${path.includes(':') ? '.' : ':'}${port}`;
export const memberUrl = (member: MemberRef): string =>
  `${membersUrl(member.tenant, member.pool)}/${inUrl(memberPath(member))}`;

export class IControl {
  readonly #session: Session;
  readonly #limit = pLimit(AT_ONCE);

  constructor(session: Session) {
    this.#session = session;
  }

  /** Throws an ApplianceFault at the deadline, or as soon as `giveUp` aborts. A call that is still queued is dropped. */
  async call(
    method: HttpRequest['method'],
    path: string,
    body?: JsonObject,
    { giveUp, ...options }: PostOptions = {},
  ): Promise<Reply> {
    const ended = new AbortController();
    const end = (): void => ended.abort(ENDED);
    if (giveUp?.aborted) end();
    // The reads before a post share one signal, however many tenants it has.
    if (giveUp) setMaxListeners(0, giveUp);
    giveUp?.addEventListener('abort', end);
    const over = sleep(DEADLINE_MS, ended.signal).then(() => undefined);
    const send = (): Promise<Reply> =>
      this.#session.request(method, path, body, { ...options, giveUp: ended.signal, mayBeForbidden: true });
    try {
      const turn = this.#limit(() => (ended.signal.aborted ? over : Promise.race([over, this.#confirmed(send)])));
      const reply = await Promise.race([over, turn]);
      if (!reply) throw new ApplianceFault('unknown', 'no reply from the appliance in time');
      return reply;
    } finally {
      giveUp?.removeEventListener('abort', end);
      end();
    }
  }

  /**
   * Sends a request, and makes sure of a 404 for an unknown path. Either this release lacks the path, or the device is
   * restarting and knows no path at all. A read of the partitions, which every release has, tells the two apart.
   */
  async #confirmed(send: () => Promise<Reply>): Promise<Reply> {
    const reply = await send();
    if (reply.status !== 404 || isMissing(reply)) return reply;
    const other = await this.#session.request('GET', `${PARTITIONS}?$select=name`, undefined, { mayBeForbidden: true });
    if (other.status === 404 || other.status >= 500) {
      throw new ApplianceFault('unavailable', 'iControl REST does not answer (HTTP 404); it may be restarting');
    }
    return send();
  }
}
