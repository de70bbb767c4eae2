/** The activities that the interpreter calls. Their names and results are in every history. */
import type { Diagnostic } from '../dsl/errors.ts';
import type { JsonMap } from '../dsl/json.ts';
import type { Plan } from '../dsl/plan.ts';
import type { EffectCall, Outcome, RunContext } from './effects.ts';
import type { Order } from './order.ts';
import type { Packed } from './pack.ts';

/** The task queue that only the workers of one workspace poll. */
export const workspaceQueue = (taskQueue: string, workspace: string): string => `${taskQueue}@${workspace}`;

/** All that a run goes by. It is recorded before the first effect, so nothing that changes later touches the run. */
export interface Admission {
  run: RunContext;
  plan: Plan;
  input: JsonMap;
  workspace: string;
  workspaceTimeoutMs: number;
  /** `run.dir`. */
  dir: string;
  warnings?: Diagnostic[];
  /** The events of a run's end that some trigger listens to. A refusal carries them as its second detail. */
  heard?: string[];
}

export interface LocalBatch {
  run: RunContext;
  workspace: string;
  begin: EffectCall[];
  /** The keys of effects that an earlier batch began. */
  begun: string[];
  /** How much longer the workflow task may stay open. The workflow's own clock must not decide, so the report does. */
  taskLeftMs: number;
}

export interface LocalReport {
  outcomes: Outcome[];
  /** Effects for a normal activity to adopt: they take long, or this worker cannot reach them. */
  handOver?: string[];
  /** It is time to end the workflow task. */
  rest?: true;
}

export interface RemoteCall {
  run: RunContext;
  call: EffectCall;
  /** The effect may have begun in a workspace that is gone. With `moved`, it may run here if a repeat is harmless. */
  after?: { workspace: string; fate: 'moved' | 'lost' };
}

export interface Activities {
  /** Checks an order, applies this worker's caps and pins the definitions. */
  admit(order: Order): Promise<Admission>;
  /** A local activity: begins effects, and reports as soon as any has ended. */
  steps(...batch: Packed<LocalBatch>): Promise<LocalReport>;
  /** Begins one effect, or adopts it, and waits for its end. */
  step(...call: Packed<RemoteCall>): Promise<Outcome>;
  /** Ends the process trees and calls of these effects, and keeps those that have not begun from beginning. */
  kill(request: { run: RunContext; keys: string[] }): Promise<void>;
  /** Names the workspace of whichever worker takes it. With `join`, that workspace opens a journal for the run. */
  checkpoint(request: { join?: RunContext }): Promise<string>;
}
