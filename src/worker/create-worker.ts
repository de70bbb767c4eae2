import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Runtime, type WorkerOptions as TemporalOptions, Worker } from '@temporalio/worker';
import { coordinationActivities } from '../activities/coordination.ts';
import { InFlightEffects } from '../activities/effects/in-flight.ts';
import { createActivities } from '../activities/index.ts';
import { Sweeper } from '../activities/journal/sweep.ts';
import { ScratchSweeper } from '../activities/scratch.ts';
import type { Tool } from '../activities/tools/define.ts';
import { Toolbox } from '../activities/tools/toolbox.ts';
import { traceActivities } from '../activities/traces/activities.ts';
import { type Endpoint, externalEndpoint, routingFrom } from '../client/connection/endpoint.ts';
import { collectValues } from '../client/storage/collect.ts';
import { messageOf, QanatError } from '../common/errors.ts';
import { checkTriggers } from '../project/config/check-triggers.ts';
import { findProject, type Project } from '../project/project.ts';
import { workerIdentity, workspaceQueue } from '../protocol/activities.ts';
import { packageFile } from '../system/installation.ts';
import { triggerActivities } from '../triggers/activities.ts';
import { openTriggers, type TriggerOptions } from '../triggers/service.ts';
import { Attempts } from './attempts.ts';
import { type GivenConnection, workerConnection } from './connection.ts';
import { MoveGuard } from './moved-project.ts';
import { InterpreterWorker } from './temporal-internals.ts';
import { openWorkspace } from './workspace.ts';

export interface WorkerOptions {
  /**
   * A connection that other workers may share, which stays open, or the options to make one with. Without either,
   * Temporal's standard variables are read.
   */
  connection?: GivenConnection;
  namespace?: string;
  /** `QANAT_TASK_QUEUE`, or else `qanat`. */
  taskQueue?: string;
  /** A folder of the project. By default, the current one. */
  root?: string;
  /** Tools of your own, from `defineTool`. */
  tools?: Tool[];
  /** How long a worker that was told to shut down waits for the steps in flight. 25 seconds by default. */
  drainMs?: number;
  /** Also serve the schedules, webhooks and watched files of qanat.yaml, as `qanat worker` does. Every worker takes events. */
  triggers?: boolean | TriggerOptions;
  /** @internal */
  project?: Project;
  /** @internal */
  endpoint?: Endpoint;
}

export interface QanatWorker {
  /** Resolves once the worker has been shut down and has drained. */
  run(): Promise<void>;
  /** Takes no more work. A command that takes longer than `drainMs` keeps running, and the next worker adopts it. */
  shutdown(): void;
  /** Runs the worker for as long as `work` takes. */
  runUntil<T>(work: Promise<T> | (() => Promise<T>)): Promise<T>;
}

type Activity = (...args: never[]) => Promise<unknown>;

const RELEASE_MS = 500;
const DRAIN_MS = 25_000;
const SWEEP_MS = 2000;
const COLLECT_MS = 6 * 3600_000;

const TUNING = {
  // A run whose worker died waits this long before another worker may take it.
  stickyQueueScheduleToStartTimeout: 1000,
  maxHeartbeatThrottleInterval: 1000,
  // Activities only wait. What bounds the work is each fan-out's `max_parallel`.
  maxConcurrentActivityTaskExecutions: 2000,
  maxConcurrentLocalActivityExecutions: 200,
  maxConcurrentWorkflowTaskExecutions: 40,
  maxCachedWorkflows: 200,
} satisfies Partial<TemporalOptions>;

/** A worker that runs pipelines. It needs its task queue to itself, and shares a process with any other workers. */
export async function createWorker(options: WorkerOptions = {}): Promise<QanatWorker> {
  const { drainMs = DRAIN_MS, project = findProject(options.root) } = options;
  // Mistakes in the options or the project are found before anything is opened.
  await project.settings();
  const triggers = options.triggers === true ? {} : options.triggers;
  if (triggers && !triggers.lenient) await checkTriggers(project);
  const given = endpointFor(options);
  const tools = new Toolbox({ root: project.root, tools: options.tools });
  const connection = await workerConnection(options.connection, given);
  const { workspace, endpoint, converter } = await openWorkspace(project, tools, connection, given);
  const { id, client, liveness } = workspace;
  const { namespace, taskQueue } = endpoint;

  const serveTriggers = triggers
    ? await openTriggers(workspace, endpoint, { ...triggers, log: triggers.log ?? Runtime.instance().logger })
    : undefined;
  const stopping = new AbortController();
  const flights = new InFlightEffects(workspace);
  const moves = new MoveGuard(project, () => shutdown());
  const firing = triggerActivities(workspace, { client, endpoint }, stopping.signal);
  const attempts = new Attempts(workspace);
  const wrap =
    (activity: Activity): Activity =>
    (...args) =>
      moves.guard(() => attempts.track(() => activity(...args)));
  const activities: Record<string, Activity> = {
    ...createActivities(workspace, flights),
    ...firing,
    ...coordinationActivities(workspace, { client, endpoint }, firing),
    ...traceActivities(workspace),
  };
  const shared = {
    ...TUNING,
    connection,
    namespace,
    identity: workerIdentity(`${process.pid}@${hostname()}`, id),
    dataConverter: converter,
    activities: Object.fromEntries(Object.entries(activities).map(([name, activity]) => [name, wrap(activity)])),
    shutdownGraceTime: drainMs,
  };
  const workflowBundle = { codePath: packageFile('dist/worker/workflow-bundle.js') };
  const workers = await Promise.all([
    InterpreterWorker.create({ ...shared, taskQueue, workflowBundle }),
    Worker.create({ ...shared, taskQueue: workspaceQueue(taskQueue, id) }),
  ]);

  let deadline = 0;
  const shutdown = () => {
    deadline ||= Date.now() + drainMs;
    stopping.abort();
    for (const worker of workers) if (worker.getState() === 'RUNNING') worker.shutdown();
  };
  const run = async () => {
    void runPeriodically('Taking over from a worker', RELEASE_MS, stopping.signal, () => attempts.releaseOrphans());
    const sweeper = new Sweeper(workspace);
    void runPeriodically('Sweeping journals', SWEEP_MS, stopping.signal, () => sweeper.sweep());
    const scratch = new ScratchSweeper(workspace);
    void runPeriodically('Sweeping scratch folders', SWEEP_MS, stopping.signal, () => scratch.sweep());
    void runPeriodically('Collecting values', COLLECT_MS, stopping.signal, () =>
      collectValues(client, endpoint, project),
    );
    const running = workers.map((worker) => worker.run().finally(shutdown));
    if (stopping.signal.aborted) shutdown();
    await Promise.allSettled([...running, serveTriggers?.(stopping.signal)]);
    // Other workers must see this one as alive for as long as any of its effects is running.
    const landed = flights.drain().then(() => {
      workspace.pool.empty();
      liveness.close();
    });
    await Promise.race([landed, sleep(Math.max(0, deadline - Date.now()), undefined, { ref: false })]);
    await tools.close();
    if (connection !== options.connection) await connection.close();
    await Promise.all(running);
    if (moves.failure) throw moves.failure;
  };
  return {
    run,
    shutdown,
    async runUntil(work) {
      const running = run();
      const result = (async () => (typeof work === 'function' ? work() : work))();
      await Promise.race([result, running]).finally(() => {
        shutdown();
        return running;
      });
      return result;
    },
  };
}

function endpointFor({ endpoint, connection, namespace, taskQueue }: WorkerOptions): Endpoint {
  const { env } = process;
  const found = endpoint ?? (connection ? { address: '', ...routingFrom(env) } : externalEndpoint(env));
  if (found === undefined)
    throw new QanatError('setup', 'createWorker needs a `connection`, or TEMPORAL_ADDRESS to be set.');
  return { ...found, namespace: namespace ?? found.namespace, taskQueue: taskQueue ?? found.taskQueue };
}

/** Runs a task at intervals until `signal` aborts. A failure is logged, and the next round tries again. */
async function runPeriodically(
  name: string,
  pauseMs: number,
  signal: AbortSignal,
  task: () => Promise<unknown>,
): Promise<void> {
  for (
    let pause = Math.min(pauseMs, 10_000);
    await sleep(pause, true, { signal }).catch(() => false);
    pause = pauseMs
  ) {
    await task().catch((error) => {
      if (!signal.aborted)
        Runtime.instance().logger.warn(`${name} failed, and will be tried again: ${messageOf(error)}`);
    });
  }
}
