// The routes under `/mgmt/shared/appsvcs`, and how a write's outcome reaches its caller: in the reply or in a task.

import { Deployment, type Outcome } from './deployment.ts';
import type { FaultName } from './faults.ts';
import { DEFAULT_SETTINGS, type Machine } from './machine.ts';
import { placeholder, type Task } from './tasks.ts';
import { AS3_ROOT, asObject, declareFilter, errorReply, isObject, isWrite, jsonReply } from './wire.ts';
import type { Call, SimReply } from './wire.ts';
import { badParameter, tenantsNamed } from './write-request.ts';

/** Told of each write that AS3 takes on, with the outcome to come. */
export type WriteObserver = (outcome: Promise<Outcome>) => void;

/** Resolves to undefined when the connection is cut. */
export async function serveAs3(machine: Machine, call: Call, observe: WriteObserver): Promise<SimReply | undefined> {
  const filter = declareFilter(call.path);
  if (filter) {
    const parameter = badParameter(call);
    if (parameter !== undefined) return errorReply(400, `unrecognized URL query parameter '${parameter}'`);
    if (isWrite(call)) return write(machine, call, observe);
    if (call.method !== 'GET') return errorReply(405, `${call.method} is not simulated`);
    return machine.stored.read(filter, call.query.get('showHash') === 'true');
  }
  const [, route = '', id] = call.path.slice(AS3_ROOT.length).split('/');
  const { version } = machine.options;
  switch (`${call.method} ${route}`) {
    case 'GET info':
      return jsonReply(200, { version, release: '10', schemaCurrent: version, schemaMinimum: '3.0.0' });
    case 'GET task':
      return machine.tasks.read(id);
    case 'GET settings':
      return jsonReply(200, machine.settings);
    case 'POST settings':
      if (!isObject(call.body) || Object.keys(call.body).some((key) => !Object.hasOwn(DEFAULT_SETTINGS, key))) {
        return errorReply(422, 'settings are invalid');
      }
      machine.settings = { ...DEFAULT_SETTINGS, ...call.body };
      return jsonReply(200, machine.settings);
    default:
      return errorReply(400, `Bad Request: Invalid path ${call.path}`);
  }
}

async function write(machine: Machine, call: Call, observe: WriteObserver): Promise<SimReply | undefined> {
  const fault = machine.faults.take(['task-cancelled', 'task-lost', 'task-stuck'], tenantsNamed(call));
  const task = machine.tasks.start();
  const accepted = jsonReply(202, { ...task, results: placeholder('Declaration successfully submitted') });
  if (fault?.name === 'task-lost') machine.tasks.forget(task);
  const instant = isInstant(machine);
  const work = new Deployment(machine, call, fault).run().then((outcome) => {
    record(machine, task, outcome, fault?.name);
    return outcome;
  });
  observe(work);
  if (fault || call.query.get('async') === 'true') return accepted;
  const outcome = await (instant ? work : withinSyncLimit(machine, work));
  if (!outcome) return accepted;
  return outcome.status === 0 ? undefined : jsonReply(outcome.status, outcome.body);
}

function record(machine: Machine, task: Task, outcome: Outcome, fault: FaultName | undefined): void {
  const { status, body, results } = outcome;
  if (fault === 'task-stuck') machine.tasks.finish(task, placeholder('in progress'));
  else if (status === 0) machine.tasks.finish(task, placeholder('task cancelled'));
  else machine.tasks.finish(task, results.length > 0 ? results : [body], asObject(body.declaration));
}

/** Work that costs no time needs no timer. */
function isInstant({ options, faults }: Machine): boolean {
  const { requestMs, tenantMs, saveMs, syncLimitMs } = options;
  return (
    syncLimitMs > 0 && requestMs + tenantMs + saveMs === 0 && !faults.has('tenant-slow') && !faults.has('script-late')
  );
}

async function withinSyncLimit(machine: Machine, work: Promise<Outcome>): Promise<Outcome | undefined> {
  const { syncLimitMs } = machine.options;
  if (syncLimitMs <= 0) return undefined;
  let timer: NodeJS.Timeout | undefined;
  const limit = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), syncLimitMs)));
  return Promise.race([work, limit]).finally(() => clearTimeout(timer));
}
