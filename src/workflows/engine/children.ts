/** Child workflows, which run some of a run's steps with a history of their own. */

import { ApplicationFailure, ChildWorkflowFailure, TemporalFailure, workflowInfo } from '@temporalio/workflow';
import { ERROR_KINDS, type ErrorKind, type Fault, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { sizeOf } from '../../common/size.ts';
import { clip } from '../../common/text.ts';
import { childId, STOP_SIGNAL } from '../../protocol/messages.ts';
import { pack } from '../../protocol/pack.ts';
import type { StepRecord } from '../../protocol/records.ts';
import { WORKFLOW_TASK_TIMEOUT_MS } from '../../protocol/request.ts';
import type { CacheReport, StepRan, StepUsage } from '../../protocol/result.ts';
import { type BranchState, fork, join } from './branch.ts';
import { type ChildInput, inputOf } from './child-input.ts';
import { type Commands, UNCOUNTED } from './commands.ts';
import type { Child, ChildType, ChunkedLoop, Scope, ScopeData } from './engine.ts';
import { requireSigned } from './errors.ts';
import { EVENTS_PER_CALL, isInline } from './history.ts';
import { checkValue } from './scope.ts';
import type { UndoReport } from './undos.ts';
import type { Details } from './web-ui.ts';

/** The result of a child, or the detail of its failure. Histories hold it too. */
export interface ChildReport<Result> {
  result?: Result;
  fault?: Fault;
  /** Beside a fault: the items of its parent's loop that it had finished. */
  done?: number;
  thread: BranchState;
  usage: StepUsage[];
  /** The records of its steps outside loops. */
  traces: StepRecord[];
  /** How many of its steps a retry reused. */
  reused?: number;
  ran?: StepRan[];
  cache?: CacheReport;
  undos?: UndoReport<ScopeData>;
}

/** A child's first workflow task needs time to read a large input. */
const BYTES_PER_MS = 5000;

export class Children {
  readonly open = new Set<string>();
  private count = 0;

  constructor(
    private readonly commands: Commands,
    private readonly details: Details,
  ) {}

  newId(): string {
    return childId(workflowInfo().workflowId, ++this.count);
  }

  async runInChunks<Job, Done, Result>(loop: ChunkedLoop<Job, Done, Result>, scope: Scope): Promise<Result> {
    let chunk = loop.next(await loop.advance(loop.whole, scope), false);
    while (chunk !== undefined) chunk = loop.next(await this.run<Job, Done>(loop.type, chunk), true);
    return loop.result();
  }

  async run<Job, Result>(type: ChildType, child: Child<Job>): Promise<Result> {
    const { commands } = this;
    const { scope, title, id = this.newId(), into = scope.branch } = child;
    const { config, stop, engine } = scope;
    const input = inputFor(child);
    const latestUndo = engine.undos.latest;
    const bytes = sizeOf(input as unknown as Json);
    await commands.reserve(bytes, config.context);

    const options = {
      workflowId: id,
      args: pack(input),
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS + Math.floor(bytes / BYTES_PER_MS),
      staticSummary: clip(`${config.name}: ${scope.path} ${title}`.replace(/ +/g, ' '), 120),
    };
    const handle = await commands.startChild<ChildReport<Result>>(type, options, UNCOUNTED).catch((error) => {
      if (!(error instanceof TemporalFailure)) throw error;
      throw new QanatError('setup', `The child workflow ${id} could not be started: ${error.message}`);
    });
    this.open.add(id);
    this.details.countChild('started');
    const passOnStop = (now: boolean) =>
      void commands.signal(id, STOP_SIGNAL, { now, ...(stop.keepsWork && { keepsWork: true }) });
    if (stop.requested) passOnStop(stop.now);
    const report = await handle
      .result()
      .then(requireSigned, (error) => reportIn<Result>(error, id))
      .finally(stop.listen(passOnStop))
      .finally(() => {
        this.open.delete(id);
        this.details.countChild('closed');
      });

    commands.countResult(EVENTS_PER_CALL / 2, sizeOf(report as unknown as Json));
    join(into, report.thread);
    if (scope.pace) scope.pace.use = 'performed';
    engine.records.addChild(report.traces, report.usage, report.reused);
    for (const step of report.ran ?? []) engine.records.ran.push(step);
    if (report.cache) engine.records.addCache(report.cache);
    if (report.undos) engine.undos.addChild(report.undos, latestUndo);
    if (report.done !== undefined) engine.records.countItems(scope, report.done);
    if (report.fault !== undefined) throw QanatError.from(report.fault);
    return report.result as Result;
  }
}

function inputFor<Job>(child: Child<Job>): ChildInput<Job> {
  const { job, scope } = child;
  const input = inputOf(child, fork(scope.branch));
  for (const value of isInline(scope.config.context) ? [input] : [...Object.values(input.scope.ctx), scope.pipe, job]) {
    checkValue(value, scope, 'What the step hands to its child workflow');
  }
  return input;
}

/** The report of a child that failed. If there is none, Qanat did not end the child. */
function reportIn<Result>(error: unknown, id: string): ChildReport<Result> {
  if (!(error instanceof ChildWorkflowFailure)) throw error;
  const { cause } = error;
  const isOurs = cause instanceof ApplicationFailure && ERROR_KINDS.includes(cause.type as ErrorKind);
  if (isOurs && cause.details?.[0]) return requireSigned(cause.details[0] as ChildReport<Result>);
  const message = `The child workflow ${id} was ended from outside (${cause?.message}). Check what its steps did.`;
  throw new QanatError('in_doubt', message);
}
