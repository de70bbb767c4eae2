/** The engine on Temporal, and what every workflow of a run does around it. */

import { ApplicationFailure, CancellationScope, defineQuery, setHandler, workflowInfo } from '@temporalio/workflow';
import { QanatError } from '../../common/errors.ts';
import { isMap } from '../../common/json.ts';
import { clip } from '../../common/text.ts';
import {
  PROGRESS_QUERY,
  type Progress,
  type ProgressRequest,
  STOP_SIGNAL,
  type StopRequest,
} from '../../protocol/messages.ts';
import { Children } from './children.ts';
import { Commands } from './commands.ts';
import { Coordination } from './coordination.ts';
import { Dispatcher } from './dispatcher.ts';
import { Effects } from './effects.ts';
import type { Body, Engine, Scope } from './engine.ts';
import { asQanatError } from './errors.ts';
import { Externals } from './external.ts';
import { LoopOffers } from './loop-offers.ts';
import { Pool } from './pool.ts';
import { Questions } from './questions.ts';
import { Recorder } from './recorder.ts';
import { RemoteEffects } from './remote.ts';
import { Stop } from './stop.ts';
import { Undos } from './undos.ts';
import { Waits } from './waits.ts';
import { Details } from './web-ui.ts';

export class TemporalEngine implements Engine {
  readonly commands = new Commands();
  readonly history = this.commands.history;
  readonly conversations = new Map<string, Scope[]>();
  readonly details = new Details();
  readonly records: Recorder = new Recorder({
    saveDue: () => this.dispatcher.saveSoon(),
    change: (running, share) => this.details.showSteps(running, share),
  });
  private readonly remote = new RemoteEffects(this.commands);
  private readonly offers = new LoopOffers();
  readonly dispatcher: Dispatcher = new Dispatcher(this.commands, this.remote, this.records, this.offers);
  private readonly effects = new Effects(this.commands, this.dispatcher, this.remote, this.offers);
  readonly questions = new Questions(this.commands, this.dispatcher, this.effects);
  private readonly externals = new Externals(this.commands, this.dispatcher, this.effects);
  readonly undos: Engine['undos'] = new Undos();
  private readonly waits = new Waits(this.history);
  private readonly coordination = new Coordination(this.commands, this.waits);
  private readonly children = new Children(this.commands, this.details);

  effect: Engine['effect'] = (...args) => this.effects.perform(...args);
  external: Engine['external'] = (...args) => this.externals.perform(...args);
  ask: Engine['ask'] = (...args) => this.questions.ask(...args);
  decide: Engine['decide'] = (...args) => this.effects.decide(...args);
  recall: Engine['recall'] = (...args) => this.effects.recall(...args);
  awaitOrphanedCommands: Engine['awaitOrphanedCommands'] = (scope) => this.remote.awaitOrphanedCommands(scope);
  withLock: Engine['withLock'] = (...args) => this.coordination.withLock(...args);
  awaitEvent: Engine['awaitEvent'] = (...args) => this.coordination.awaitEvent(...args);
  showWait: Engine['showWait'] = (...args) => this.waits.show(...args);
  until: Engine['until'] = (...args) => this.commands.until(...args);
  endTask: Engine['endTask'] = () => this.commands.endTask();
  pool: Engine['pool'] = (...args) => new Pool(...args, this.offers);
  offerLoop: Engine['offerLoop'] = (...args) => this.offers.addLoop(...args);
  offerItems: Engine['offerItems'] = (...args) => this.offers.addItems(...args);
  runInChunks: Engine['runInChunks'] = (...args) => this.children.runInChunks(...args);
  runChild: Engine['runChild'] = (...args) => this.children.run(...args);
  newChildId: Engine['newChildId'] = () => this.children.newId();
  onSignal: Engine['onSignal'] = (...args) => this.commands.onSignal(...args);

  signal(to: 'parent' | { child: string }, name: string, message: object): Promise<unknown> {
    if (to !== 'parent') return this.commands.signal(to.child, name, message);
    const { workflowId: id, parent } = workflowInfo();
    return this.commands.signal(parent?.workflowId as string, name, { id, ...message });
  }

  now(): number {
    this.commands.recordTime();
    return this.records.now();
  }

  sleep(ms: number, { config, path, stop }: Scope, reason: string): Promise<unknown> {
    return this.commands.wait(() => stop.requested, ms, clip(`${config.name}: ${path} ${reason}`, 120));
  }

  withDeadline<T>(ms: number | undefined, scope: Scope, body: Body<T>, expired: () => QanatError): Promise<T> {
    if (ms === undefined) return body(scope);
    return scope.stop.within(async (stop) => {
      let isLate = false;
      const cancelDeadline = this.commands.startDeadline(ms, () => {
        isLate = true;
        stop.request(true);
      });
      try {
        return await body({ ...scope, stop });
      } catch (error) {
        const { kind, details } = asQanatError(error);
        if (!isLate || kind !== 'cancelled' || scope.stop.requested) throw error;
        const failure = expired();
        Object.assign(failure.details, { ...details, ...failure.details });
        throw failure;
      } finally {
        cancelDeadline();
      }
    });
  }

  progress(request: ProgressRequest): Progress {
    return {
      ...this.records.progress(request),
      children: [...this.children.open],
      questions: this.questions.list(),
      waits: this.waits.list(),
    };
  }
}

/** Runs a workflow of a run. It answers the `progress` query, and turns Temporal's cancellation into a `Stop`. */
export async function withEngine<T>(body: (engine: TemporalEngine, stop: Stop) => Promise<T>): Promise<T> {
  const engine = new TemporalEngine();
  const stop = new Stop();
  CancellationScope.current().cancelRequested.catch(() => stop.request());
  engine.onSignal<StopRequest>(STOP_SIGNAL, ({ now, keepsWork }) => stop.request(now === true, keepsWork));
  setHandler(defineQuery<Progress, [ProgressRequest?]>(PROGRESS_QUERY), (request) =>
    engine.progress(isMap(request) ? request : {}),
  );
  try {
    return await CancellationScope.nonCancellable(() => body(engine, stop));
  } catch (error) {
    throw error instanceof QanatError ? toFailure(error, { error: error.fault }) : error;
  }
}

/** The failure with which a workflow ends. Its type is the error's kind. */
export function toFailure({ kind, message, details }: QanatError, detail: unknown): ApplicationFailure {
  const place = details.step === undefined ? '' : `${details.step} (${details.file}:${details.line}): `;
  const failure = ApplicationFailure.create({
    type: kind,
    message: place + message,
    nonRetryable: true,
    details: [detail],
  });
  failure.stack = '';
  return failure;
}
