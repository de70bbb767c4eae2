import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { QanatError } from '../common/errors.ts';
import type { Json } from '../common/json.ts';
import { isFullPath, isInLoop, withinAny } from '../common/step-paths.ts';
import { isBookkeeping, type Outcome } from '../protocol/effects.ts';
import type { Retrying } from '../protocol/logs.ts';
import { ANSWER_UPDATE, type Answer, type Question, STOP_SIGNAL, type StopRequest } from '../protocol/messages.ts';
import { addSpend, type ClosedRun, NO_SPEND } from '../protocol/result.ts';
import { sha256 } from '../system/hash.ts';
import { userName } from '../system/processes.ts';
import { latestOf, readRequest } from './chain.ts';
import { explain } from './connection/errors.ts';
import type { ReconnectingClient } from './connection/reconnecting-client.ts';
import { type AdmittedRun, awaitAdmission, readAdmitted } from './inspect/admission.ts';
import { isNameInPlan, withinNamed } from './inspect/definitions.ts';
import { findSteps, onlyStep } from './inspect/find-steps.ts';
import { readOutcomes } from './inspect/history.ts';
import { type ItemPage, type ItemsOptions, readItems } from './inspect/items.ts';
import { type LogLine, type LogOptions, lastLines, readLogs } from './inspect/logs.ts';
import { ProgressReader, type RunProgress } from './inspect/progress.ts';
import { waitForResult } from './inspect/result.ts';
import { readRetrying } from './inspect/retrying.ts';
import { describeRun, findRun, type RunSummary, summarise, unlessGone } from './inspect/runs.ts';
import { type RunStep, withDuration } from './inspect/step-reducer.ts';
import { readSteps, type StepSelection } from './inspect/steps.ts';
import { addHolders } from './inspect/waits.ts';
import {
  ApplicationFailure,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
  WorkflowUpdateRPCTimeoutOrCancelledError,
} from './sdk.ts';
import { variablesUnlikeRun } from './terminal.ts';

type Times = Omit<RunSummary, 'status' | 'run_id' | 'questions' | 'waits' | 'dropped'>;

const HOLDERS_MS = 15_000;

/** A run at one moment. An open run has `progress` only if a worker answered, and `retrying` only if something keeps failing. */
export type RunStatus =
  | (ClosedRun & { data: Times })
  | {
      status: 'running' | 'waiting';
      data: Omit<RunSummary, 'status' | 'dropped'> & { progress?: RunProgress; retrying?: Retrying[] };
    };

export interface FollowOptions {
  /** The least time between two queries. 1000 unless given; a busy worker is asked less often. */
  intervalMs?: number;
  /** The time before the first query. A run that ends sooner is never asked. 0 unless given. */
  delayMs?: number;
  signal?: AbortSignal;
}

export interface StepsOptions {
  /** Only the steps with this path, `output`, node name or label. It throws `invalid` if there is none. */
  step?: string;
  /** With `step`: also the steps inside those. */
  nested?: boolean;
  /** Only the steps outside loops, without what commands wrote and agents said. This is quick for a run of any size. */
  outline?: boolean;
  /** Leave out what commands wrote and agents said, which is quicker. */
  brief?: boolean;
}

export interface LogsOptions extends Omit<LogOptions, 'includes' | 'within'> {
  /** Only this step and the steps inside it. */
  step?: string;
}

export interface AnswerOptions extends Pick<Answer, 'step' | 'via' | 'comment'> {
  /** For the step's record. By default, the user of this process. */
  by?: string;
  /** @internal In place of `step`: the secret of the question's answer link. */
  secret?: string;
}

/** A handle on one run. Dropping it leaves the run alone. */
export class Run {
  /** Its page in the Temporal Web UI, where that is known. */
  readonly url?: string;
  /** Its page in the dashboard, where that is known. The link holds no token, so it may be printed. */
  readonly dashboardUrl?: string;
  private closed?: Promise<ClosedRun>;
  private holdersAt = 0;
  private readonly reader: ProgressReader;

  /** @internal Use `qanat.start` or `qanat.handle`. */
  constructor(
    private readonly link: ReconnectingClient,
    readonly id: string,
    pages: Pick<Run, 'url' | 'dashboardUrl'>,
    /** False when the handle is on a run that was there before. */
    readonly isNew = false,
  ) {
    this.url = pages.url;
    this.dashboardUrl = pages.dashboardUrl;
    this.reader = new ProgressReader(id);
  }

  /** Waits until the run has closed, through any restart of the server. A failed run resolves too. */
  result(): Promise<ClosedRun> {
    this.closed ??= this.link
      .wait(async ({ client }) => {
        if (!this.isNew) await describeRun(client, this.id);
        return waitForResult(client, this.id);
      })
      .catch((error) => {
        this.closed = undefined;
        throw error;
      });
    return this.closed;
  }

  /** Waits until a worker has checked the run. Gives its result if it was refused, and otherwise nothing. */
  async admitted(): Promise<ClosedRun | undefined> {
    return (await this.link.wait(({ client }) => awaitAdmission(client, this.id))) ? undefined : this.result();
  }

  /** The variables that it uses and for which this process has another value, as it may in a fleet. It waits for admission. */
  differingVariables(): Promise<string[]> {
    return this.link.wait(({ client }) => variablesUnlikeRun(client, this.id));
  }

  /** Its row in `qanat.runs()`, as it is now. */
  async summary(): Promise<RunSummary> {
    return summarise(await this.link.call(({ client }) => describeRun(client, this.id)));
  }

  /** The identity that it was launched as. Undefined if there is no such run, or another client started it. */
  launcher(): Promise<string | undefined> {
    return this.link.call(async ({ client }) => {
      const request = (await findRun(client, this.id)) && (await readRequest(client, this.id));
      return request && (request.identity ?? 'default');
    });
  }

  async status(): Promise<RunStatus> {
    const { status, dropped: _, ...summary } = await this.summary();
    if (status !== 'running' && status !== 'waiting') {
      const result = await this.result();
      return { ...result, data: { ...summary, ...result.data } } as RunStatus;
    }
    const [progress, retrying] = await Promise.all([
      this.queryProgress(),
      this.link.call(({ client }) => readRetrying(client, this.id)),
    ]);
    const questions = progress?.questions ?? summary.questions ?? [];
    return {
      status: questions.length > 0 ? 'waiting' : 'running',
      data: {
        ...summary,
        questions,
        waits: progress ? progress.waits : summary.waits,
        progress,
        ...(retrying.length > 0 && { retrying }),
      },
    };
  }

  /** Its steps outside loops and the running ones. Undefined if the run is open and no worker answers. */
  async progress(): Promise<RunProgress | undefined> {
    if ((await this.summary()).ended_at === undefined) return this.queryProgress();
    const [steps, { data }] = await Promise.all([this.steps({ outline: true }), this.result()]);
    return { steps, active: [], spend: addSpend(NO_SPEND, data.usage ?? NO_SPEND), questions: [] };
  }

  /**
   * The record of every step that has started, each before the steps inside it. It needs no worker, but without one an
   * open run may show only its finished commands, tools, agents and answers.
   *
   * @example
   * const failed = (await run.steps()).filter(({ state }) => state === 'failed');
   */
  async steps({ step, nested, outline, brief }: StepsOptions = {}): Promise<RunStep[]> {
    const read = (selection: StepSelection) =>
      this.read((client) => readSteps(client, this.id, { ...selection, brief }));
    if (step === undefined) return read({ outline });
    return findSteps(this.id, step, read, { nested });
  }

  /**
   * One page of the items of the loop at this path. It reads only the part of the run that has them.
   *
   * @example
   * const { total, items } = await run.items('steps[1]', { failed: true });
   */
  items(loop: string, options: ItemsOptions = {}): Promise<ItemPage> {
    const read = (selection: StepSelection) => this.read((client) => readSteps(client, this.id, selection));
    const dropped = async () =>
      (await this.summary()).status === 'ok' ? (await this.result()).data.dropped : undefined;
    return readItems(loop, { read, dropped }, options);
  }

  /**
   * What its commands wrote and what its agents did, line by line, with secrets masked. It needs no worker.
   *
   * @example
   * for await (const { step, text } of run.logs({ follow: true })) console.log(step, text);
   */
  async *logs({ step, ...options }: LogsOptions = {}): AsyncGenerator<LogLine> {
    const within = step !== undefined && isFullPath(step) && !step.includes('[*]') ? step : undefined;
    const includes = step === undefined ? undefined : await this.logFilter(step, options.follow);
    yield* readLogs(this.link, this.id, { ...options, includes, within });
  }

  /** @internal The last line of each running command, by step, in the workflows that the last progress came from. */
  async lastLines(): Promise<Map<string, string>> {
    return lastLines((await this.link.connected()).client, this.reader.openWorkflows);
  }

  /** Its open questions. With `step`, only those of that step and of the steps inside it. */
  async questions({ step }: Pick<StepsOptions, 'step'> = {}): Promise<Question[]> {
    const { data } = await this.status();
    const open = ('questions' in data && data.questions) || [];
    const exact = open.filter((question) => step === undefined || question.step === step);
    if (step === undefined || exact.length > 0 || open.length === 0) return exact;
    const isWanted = withinAny((await this.steps({ step })).map((found) => found.step));
    return open.filter((question) => isWanted(question.step));
  }

  /** Gives `progress()` again and again until the run has closed. */
  async *follow({ intervalMs = 1000, delayMs = 0, signal }: FollowOptions = {}): AsyncGenerator<RunProgress> {
    const over = new AbortController();
    const stop = () => over.abort();
    this.result().then(stop, stop);
    const ended = signal ? AbortSignal.any([signal, over.signal]) : over.signal;
    for (let pause = delayMs; await sleep(pause, true, { signal: ended }).catch(() => false); ) {
      const began = Date.now();
      const progress = await this.queryProgress(true);
      pause = progress ? Math.max(intervalMs, Math.min(3 * (Date.now() - began), 3000)) : intervalMs;
      if (progress) yield progress;
    }
  }

  /** Every command, tool call, model call and answer that has finished. */
  async *outcomes(): AsyncGenerator<Outcome> {
    await this.summary();
    const { client, endpoint } = await this.link.connected();
    try {
      for await (const outcome of readOutcomes(client, this.id)) if (!isBookkeeping(outcome)) yield outcome;
    } catch (error) {
      throw explain(error, endpoint.address);
    }
  }

  /** The definitions and the input with which it was admitted. */
  definition(): Promise<AdmittedRun> {
    return this.link.call(({ client }) => readAdmitted(client, this.id));
  }

  /** Asks the run to stop at the next step boundary; `now` also ends what is running. A closed run stays as it is. */
  async cancel({ now = false }: Partial<StopRequest> = {}): Promise<void> {
    await this.link.call(async ({ client }) => {
      await describeRun(client, this.id);
      const handle = client.workflow.getHandle(this.id);
      await unlessGone(handle.cancel());
      if (now) await unlessGone(handle.signal<[StopRequest]>(STOP_SIGNAL, { now }));
    });
  }

  /** Answers an open question, of this run or of its latest retry. `step` says which, if there are several. A wrong or second answer throws `invalid`. */
  async answer(answer: Json, options: AnswerOptions = {}): Promise<void> {
    const { step: name, secret, via, comment, by = secret === undefined ? userName() : undefined } = options;
    const latest = await this.link.call(({ client }) => latestOf(client, this.id));
    if (latest !== this.id) return new Run(this.link, latest, {}).answer(answer, options);
    const found = name === undefined || isFullPath(name) ? [] : await this.questions({ step: name });
    const step = name !== undefined && found.length > 0 ? onlyStep(name, found).step : name;
    const given: Answer = { step, answer, link: secret === undefined ? undefined : sha256(secret), by, via, comment };
    const updateId = randomUUID();
    await this.link.call(async ({ client }) => {
      await describeRun(client, this.id);
      try {
        const handle = client.workflow.getHandle(this.id);
        await handle.executeUpdate<unknown, [Answer]>(ANSWER_UPDATE, { args: [given], updateId });
      } catch (error) {
        if (error instanceof WorkflowNotFoundError)
          throw new QanatError('invalid', `Run ${this.id} has ended, so it takes no answer.`);
        if (error instanceof WorkflowUpdateFailedError && error.cause instanceof ApplicationFailure)
          throw new QanatError('invalid', error.cause.message);
        if (error instanceof WorkflowUpdateRPCTimeoutOrCancelledError)
          throw new QanatError('setup', 'No worker took the answer. Start one with `qanat worker`, and answer again.');
        throw error;
      }
    });
  }

  /** The plan also names the steps that have not started yet. Only records know the items and the filled-in labels. */
  private async logFilter(name: string, follow?: boolean): Promise<(path: string) => boolean> {
    if (follow) await this.admitted();
    const { plan } = await this.definition();
    const isPlanned = isNameInPlan(name, plan);
    // The plan cannot say how many items a loop had.
    const mayBeMissing = isInLoop(name) && (await this.summary()).ended_at !== undefined;
    if (isPlanned && !mayBeMissing) return withinNamed(name, plan);
    return withinAny((await this.steps({ step: name, nested: isPlanned })).map(({ step }) => step));
  }

  private async queryProgress(isRepeated = false): Promise<RunProgress | undefined> {
    const { client, endpoint } = await this.link.connected();
    const progress = await this.reader.read(client, isRepeated && endpoint.signingKey === undefined);
    const waits = progress?.waits ?? [];
    // A reading that asked no worker has the same waits as the last, with their holders.
    const isKnown = waits.every((wait) => !('lock' in wait) || wait.holders !== undefined);
    if (!isKnown || Date.now() - this.holdersAt > HOLDERS_MS) {
      this.holdersAt = Date.now();
      await addHolders(client, endpoint.taskQueue, waits);
    }
    return (
      progress && { ...progress, steps: progress.steps.map(withDuration), active: progress.active.map(withDuration) }
    );
  }

  /** To read a large run takes longer than one request may, so only the first request has a deadline. */
  private async read<T>(reading: (client: Client) => Promise<T>): Promise<T> {
    await this.summary();
    return this.link.wait(({ client }) => reading(client));
  }
}
