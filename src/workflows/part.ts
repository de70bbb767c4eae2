/** Parts of a run that have a child workflow, and so a history, of their own. */
import { ChildWorkflowFailure, startChild, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { type Fault, QanatError } from '../common/errors.ts';
import type { Json } from '../common/json.ts';
import { sizeOf } from '../common/size.ts';
import { clip } from '../common/text.ts';
import { calleesOf, storesRead } from '../dsl/analysis/plan-facts.ts';
import type { Step } from '../dsl/plan.ts';
import { childId, STOP_SIGNAL } from '../protocol/messages.ts';
import { type Packed, pack, unpack } from '../protocol/pack.ts';
import type { StepRecord } from '../protocol/records.ts';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../protocol/request.ts';
import type { StepUsage } from '../protocol/result.ts';
import { detailOf, expected, toFailure, trusted } from './failure.ts';
import { EVENTS_PER_CALL, isInline, meter, record, reserve, taskBegan } from './history.ts';
import { host } from './host.ts';
import { checkResult, checkValue, pickStores, type Scope, shedDropped } from './scope.ts';
import { tell } from './signals.ts';
import { fork, join, type Thread } from './thread.ts';
import { countItems, keep, keptTraces, openChildren, share, usage } from './trace.ts';

export interface Envelope<Job> {
  job: Job;
  scope: Omit<Scope, 'stop' | 'meter'>;
}

export interface Report<Result> {
  result?: Result;
  fault?: Fault;
  /** Beside a fault: the items of its loop that it had finished. */
  done?: number;
  thread: Thread;
  usage: StepUsage[];
  traces: StepRecord[];
}

interface PartOptions {
  /** The steps that it runs. It is handed only the stores and pipelines that they mention. */
  steps: Step[];
  /** What it does, for the Web UI. */
  title: string;
  id?: string;
  /** The thread that takes the child's back, if not the one it was forked from. */
  into?: Thread;
}

/** A workflow task needs time to read what it is given. */
const BYTES_PER_MS = 5000;
let children = 0;

export function nextChildId(): string {
  return childId(workflowInfo().workflowId, ++children);
}

/** Makes the workflow function of a part. Export it from index.ts, and start it by that name with `runPart`. */
export function definePart<Job, Result>(body: (job: Job, scope: Scope) => Promise<Result>) {
  return (...packed: Packed<Envelope<Job>>): Promise<Report<Result>> =>
    host(async (stop) => {
      const { job, scope } = unpack(packed.map(trusted) as typeof packed);
      const report = () => ({ thread: scope.thread, usage, traces: keptTraces() });
      try {
        const result = await body(job, { ...scope, stop, meter });
        return checkResult({ result, ...report() }, scope, 'What these steps have made');
      } catch (error) {
        const failure = expected(error);
        shedDropped(scope);
        throw toFailure(failure, { fault: failure.fault, done: share.current?.done, ...report() });
      }
    });
}

/** Runs a part and waits for it, always: a stop is passed on to it, and it ends by itself. */
export async function runPart<Job, Result>(
  type: string,
  job: Job,
  scope: Scope,
  options: PartOptions,
): Promise<Result> {
  const { stop, meter: _meter, charter, ...rest } = scope;
  const { steps, title, id = nextChildId(), into = scope.thread } = options;
  const reads = steps.map(storesRead);
  const names = reads.includes('all') ? 'all' : new Set(reads.flatMap((read) => [...read]));
  const envelope: Envelope<Job> = {
    job,
    scope: {
      ...rest,
      charter: { ...charter, pipelines: calleesOf(steps, charter.pipelines) },
      ctx: pickStores(scope.ctx, names),
      thread: fork(scope.thread),
    },
  };
  const inline = isInline(charter.context);
  for (const value of inline ? [envelope] : [...Object.values(envelope.scope.ctx), scope.pipe, job]) {
    checkValue(value, scope, 'What the step hands to its child workflow');
  }
  const bytes = sizeOf(envelope as unknown as Json);
  await reserve(bytes, charter.context);

  const child = await startChild<(...packed: unknown[]) => Promise<Report<Result>>>(type, {
    workflowId: id,
    args: pack(envelope),
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS + Math.floor(bytes / BYTES_PER_MS),
    staticSummary: clip(`${charter.name}: ${scope.path} ${title}`.replace(/ +/g, ' '), 120),
  }).catch((error) => {
    if (!(error instanceof TemporalFailure)) throw error;
    throw new QanatError('setup', `The child workflow ${id} could not be started: ${error.message}`);
  });
  openChildren.add(id);
  const passOn = (now: boolean) => void tell(id, STOP_SIGNAL, { now });
  if (stop.requested) passOn(stop.now);
  const report = await child
    .result()
    .then(trusted, (error) => detailOf<Report<Result>>(error) ?? endedFromOutside(error, id))
    .finally(stop.listen(passOn))
    .finally(() => openChildren.delete(id));

  taskBegan();
  record(EVENTS_PER_CALL / 2, sizeOf(report as unknown as Json));
  join(into, report.thread);
  for (const entry of report.usage) usage.push(entry);
  report.traces.forEach(keep);
  if (report.done !== undefined) countItems(scope, report.done);
  if (report.fault !== undefined) throw QanatError.from(report.fault);
  return report.result as Result;
}

function endedFromOutside(error: unknown, id: string): never {
  if (!(error instanceof ChildWorkflowFailure)) throw error;
  const message = `The child workflow ${id} was ended from outside (${error.cause?.message}). Check what its steps did.`;
  throw new QanatError('in_doubt', message);
}
