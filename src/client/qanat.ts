import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { JsonMap } from '../common/json.ts';
import { LIMITS } from '../common/limits.ts';
import { checkSize } from '../common/size.ts';
import type { Plan } from '../dsl/plan.ts';
import { type Project, publicUrlOf } from '../project/project.ts';
import type { RunRequest } from '../protocol/request.ts';
import type { ClosedRun } from '../protocol/result.ts';
import { latestOf } from './chain.ts';
import { type Cleaned, type CleanOptions, clean } from './clean.ts';
import type { ReconnectingClient } from './connection/reconnecting-client.ts';
import { type EmitOptions, type Emitted, emit } from './emit.ts';
import { AttachedNotes, acknowledge, readInbox } from './inbox.ts';
import { listRuns, type RunFilter, type RunSummary } from './inspect/runs.ts';
import { isTaken, type Retry, type RetryChanges, retryRequest, withChanges } from './retry.ts';
import { Run } from './run.ts';
import { checkRunId, launch, newRunId } from './start.ts';
import { describeTerminal } from './terminal.ts';

export interface StartOptions {
  /** The same id twice is the same run, also after it has ended. Only a run refused at admission frees its id. */
  id?: string;
  /**
   * The caller waits for the result on someone's behalf, and says with `qanat.handOver` whether it reached them. If it
   * did not, or if this process dies first, the result goes to the inbox.
   */
  attached?: boolean;
}

export interface RetryOptions extends StartOptions, RetryChanges, Pick<RunRequest, 'on_settle'> {}

/** The runs of one task queue. Get one from `connect`. */
export class Qanat {
  /** @internal Use `connect`. */
  constructor(
    readonly link: ReconnectingClient,
    readonly project: Project,
    /** False for a service, whose runs get the worker's variables and not those of this process. */
    private readonly isTerminal = true,
  ) {}

  /**
   * Runs a pipeline to its end. A run that fails or is refused resolves too, with `status: 'error'`.
   *
   * @example
   * const result = await qanat.run({ pipeline: 'review', input: { path: 'src' } });
   * if (result.status === 'ok') console.log(result.data.output);
   */
  async run(request: RunRequest, options: Pick<StartOptions, 'id'> = {}): Promise<ClosedRun> {
    return (await this.start(request, options)).result();
  }

  /** Starts a run and does not wait. A request with a `file` but no `definition` is read from that file. */
  async start(request: RunRequest, { id = newRunId(request), attached }: StartOptions = {}): Promise<Run> {
    checkRunId(id);
    checkSize({ ...request.input, ...request.input_text }, LIMITS.valueBytes, 'The input');
    const terminal = this.isTerminal ? await describeTerminal(this.link, this.project, request) : undefined;
    const whole = { ...(request.definition === undefined ? await this.withFile(request) : request), terminal };
    if (attached) (await this.notes()).write({ run: id, pid: process.pid });
    const isNew = await this.link.call((connection) => launch(connection, id, whole));
    return new Run(this.link, id, await this.pagesOf(id), isNew);
  }

  /**
   * Emits an event. A worker matches it against the triggers of its qanat.yaml, and this gives the runs that it started.
   *
   * @example
   * const { run_ids } = await qanat.emit('TicketAssigned', { ticket_id: 'T-7' }, { key: 'T-7' });
   */
  emit(type: string, payload: JsonMap = {}, options: EmitOptions = {}): Promise<Emitted> {
    return emit(this.link, type, payload, options);
  }

  /** A handle on a run that anyone started. A wrong id shows at its first use. */
  async handle(id: string): Promise<Run> {
    checkRunId(id);
    return new Run(this.link, id, await this.pagesOf(id));
  }

  /**
   * Starts a new run that reuses the finished effects of a closed one. Given any run of a chain of retries, it continues
   * from the latest. The pipeline's file is read again if it is there.
   */
  async retry(id: string, { id: own, attached, on_settle, ...changes }: RetryOptions = {}): Promise<Run> {
    if (own !== undefined && (await this.link.call(({ client }) => isTaken(client, own)))) return this.handle(own);
    return this.start({ ...(await this.retryRequest(id, changes)), on_settle }, { id: own, attached });
  }

  /** @internal */
  async retryRequest(id: string, changes: RetryChanges): Promise<Retry> {
    checkRunId(id);
    const old = await this.link.call(({ client }) => retryRequest(client, id));
    const onDisk = old.origin !== 'mcp' && old.file && existsSync(resolve(this.project.root, old.file));
    const retry = { ...(onDisk ? await this.withFile(old) : old), reuse: old.reuse };
    const namesSteps = changes.from !== undefined || changes.keep?.length || Object.keys(changes.set ?? {}).length;
    const plan = namesSteps ? await this.planOf(retry) : undefined;
    return this.link.wait(({ client }) => withChanges(client, retry, changes, plan));
  }

  /** The handle on the latest run in the chain of a run and its retries. */
  async latest(id: string): Promise<Run> {
    checkRunId(id);
    return this.handle(await this.link.call(({ client }) => latestOf(client, id)));
  }

  /** Open runs first, then the most recently closed. */
  runs(filter: RunFilter = {}): Promise<RunSummary[]> {
    return this.link.call((connection) => listRuns(connection, filter));
  }

  /** The delivered results, failures included, oldest first. Each stays until it is acknowledged. */
  async inbox(): Promise<ClosedRun[]> {
    return readInbox(this.link, await this.notes());
  }

  /** Takes a run's result out of the inbox. */
  async acknowledge(runId: string): Promise<void> {
    checkRunId(runId);
    await acknowledge(this.link, await this.notes(), runId);
  }

  /** Ends the wait that `attached: true` began. A result that was `lost` goes to the inbox. */
  async handOver(runId: string, how: 'received' | 'lost'): Promise<void> {
    const notes = await this.notes();
    if (how === 'received') notes.remove(runId);
    else notes.write({ run: runId });
  }

  /**
   * Removes the runs that closed long enough ago, with their logs and scratch folders. A run stays while its result
   * waits in the inbox, and while a run that stays is its retry. It also removes the cache entries that have not
   * been used for as long.
   */
  async clean(options: CleanOptions = {}): Promise<Cleaned> {
    const undelivered = new Set((await this.notes()).list().map(({ run }) => run));
    return clean(this.link, this.project, undelivered, options);
  }

  /** Closes the connection, unless it was the caller's. Runs go on. */
  close(): Promise<void> {
    return this.link.close();
  }

  private async withFile(request: RunRequest): Promise<RunRequest> {
    if (request.file === undefined) return request;
    const { requestForFile } = await import('../project/pipelines/plan-request.ts');
    return {
      ...request,
      files: undefined,
      includes: undefined,
      ...(await requestForFile(this.project, resolve(this.project.root, request.file))),
    };
  }

  /** Undefined if only a worker can know: it has a registry of its own, or will refuse the request. */
  private async planOf(request: RunRequest): Promise<Plan | undefined> {
    if (request.definition === undefined && !(await this.link.connected()).endpoint.signingKey) return undefined;
    const { planRequest } = await import('../project/pipelines/plan-request.ts');
    return (await planRequest(this.project, request, undefined, { anyInput: true }).catch(() => undefined))?.plan;
  }

  private async notes(): Promise<AttachedNotes> {
    return new AttachedNotes(this.project, (await this.link.connected()).endpoint);
  }

  private async pagesOf(id: string): Promise<Pick<Run, 'url' | 'dashboardUrl'>> {
    const { uiUrl, dashboardUrl: embedded, namespace } = (await this.link.connected()).endpoint;
    // A mistake in qanat.yaml must not keep a run from being read.
    const dashboardUrl = embedded ?? (await publicUrlOf(this.project).catch(() => undefined));
    const name = encodeURIComponent(id);
    return {
      url: uiUrl && `${uiUrl}/namespaces/${encodeURIComponent(namespace)}/workflows/${name}`,
      dashboardUrl: dashboardUrl && `${dashboardUrl}/runs/${name}`,
    };
  }
}
