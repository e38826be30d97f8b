// The iControl REST calls of one tenant's turn of direct updates.
import type { MemberWrite } from '../../core/direct/writes.ts';
import { listOf, type JsonObject } from '../../core/json.ts';
import { adminOf } from '../../core/live/findings.ts';
import { nodePath, type LiveMember } from '../../core/live/reading.ts';
import { memberName, type Member } from '../../core/members.ts';
import { poolsOf } from '../../core/template/template.ts';
import type { LoadBalancer, MemberRef, MemberSettings, PostOptions, WriteOutcome } from '../ports.ts';

const COPIED = ['ratio', 'priorityGroup', 'connectionLimit', 'dynamicRatio', 'rateLimit', 'metadata'] as const;

/** The device is not as the plan took it to be. The message is safe to show. */
export class Mismatch extends Error {}

export class MemberCalls {
  /** The writes that the device has taken. */
  readonly done: MemberWrite[] = [];
  count = 0;
  /** The node of a member that has yet to be added, or of one that is gone. */
  looseNode: string | undefined;
  readonly #balancer: LoadBalancer;
  readonly #tenant: string;
  readonly #before: JsonObject;
  readonly #options: PostOptions;

  /** `before` is the tenant as the device has it. */
  constructor(balancer: LoadBalancer, tenant: string, before: JsonObject, options: PostOptions) {
    this.#balancer = balancer;
    this.#tenant = tenant;
    this.#before = before;
    this.#options = options;
  }

  /** Throws a Mismatch or an ApplianceFault. After a busy device's refusal, the same write can be made again. */
  async make(write: MemberWrite): Promise<void> {
    const { writer } = this.#balancer;
    const { member } = write;
    const [ref, options] = [this.#refOf(member), this.#options];
    if (write.kind === 'add') {
      if (!this.#usesNode(member)) {
        await this.#call(member, () => writer.addNode(this.#tenant, member.node ?? '', options), 'exists');
        this.looseNode = ref.path;
      }
      await this.#call(member, () => writer.addMember(ref, settingsOf(member), options));
      this.looseNode = undefined;
    } else {
      const was = adminOf(write.kind === 'change' ? write.from : member);
      if (write.mayReturn && (await this.#read(member))?.admin !== was) throw mismatch(member, `is not ${was}`);
      const state = { admin: adminOf(member), description: descriptionOf(member) ?? '' };
      await this.#call(member, () =>
        write.kind === 'change' ? writer.setAdmin(ref, state, options) : writer.deleteMember(ref, options),
      );
    }
    this.done.push(write);
    if (write.kind === 'remove' && !this.#usesNode(member)) this.looseNode = ref.path;
  }

  /** Whether the device shows this write. */
  async readsBack({ kind, member }: MemberWrite): Promise<boolean> {
    const live = await this.#read(member);
    if (kind === 'remove' || !live) return kind === 'remove' && !live;
    return live.admin === adminOf(member) && live.description === descriptionOf(member);
  }

  /** A node that something else uses stays, as it would after a post. */
  async deleteLooseNode(): Promise<void> {
    if (this.looseNode === undefined) return;
    this.count++;
    await this.#balancer.writer.deleteNode(this.looseNode, this.#options);
    this.looseNode = undefined;
  }

  async #call(member: Member, call: () => Promise<WriteOutcome>, alsoFine?: WriteOutcome): Promise<void> {
    this.count++;
    const outcome = await call();
    if (outcome === 'done' || outcome === alsoFine) return;
    throw mismatch(
      member,
      outcome === 'taken' ? 'has a node elsewhere' : outcome === 'exists' ? 'exists' : 'is missing',
    );
  }

  #read(member: Member): Promise<LiveMember | undefined> {
    this.count++;
    return this.#balancer.device.member(this.#refOf(member));
  }

  #refOf(member: Member): MemberRef {
    const { pool, port } = member;
    return { tenant: this.#tenant, pool, port, path: nodePath(this.#tenant, member) };
  }

  /** Whether any member of the tenant has this member's address by now. */
  #usesNode({ item = null }: Member): boolean {
    const entries = [...poolsOf(this.#before).values()].flat();
    const before = entries.filter(({ serverAddresses }) => listOf(serverAddresses).includes(item)).length;
    const made = (kind: MemberWrite['kind']): number =>
      this.done.filter((write) => write.kind === kind && write.member.item === item).length;
    return before + made('add') - made('remove') > 0;
  }
}

function mismatch(member: Member, what: string): Mismatch {
  return new Mismatch(`on the device, member ${memberName(member)} of pool ${member.pool} ${what}`);
}

function descriptionOf({ entry }: Member): string | undefined {
  const description = entry.description ?? entry.remark;
  return typeof description === 'string' && description !== '' ? description : undefined;
}

function settingsOf(member: Member): MemberSettings {
  const copied = COPIED.flatMap((key) => (member.entry[key] === undefined ? [] : [[key, member.entry[key]] as const]));
  const description = descriptionOf(member);
  return { ...Object.fromEntries(copied), admin: adminOf(member), ...(description && { description }) };
}
