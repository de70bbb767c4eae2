import type { Client } from '@temporalio/client';
import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import type { Schema } from '../../dsl/plan.ts';
import { schemaProblems } from '../../dsl/schema.ts';
import type { Settings } from '../../project/settings.ts';
import type { Effect, Outcome, RunContext } from '../../protocol/effects.ts';
import { sha256 } from '../../system/hash.ts';
import type { AgentLog } from '../logs/agent-log.ts';
import type { Toolbox } from '../tools/toolbox.ts';
import type { Workspace } from '../workspace.ts';
import type { Work } from './work.ts';

/** The run and the project in which an effect is performed. */
export interface EffectContext {
  run: RunContext;
  /** The project's folder, symlinks resolved. */
  root: string;
  /** `run.dir`. It exists, and lasts as long as the run. */
  runDir: string;
  /** As in `Bounds`. */
  worktrees?: string[];
  settings: Settings;
  tools: Toolbox;
  client: Client;
  workspace: Pick<Workspace, 'project' | 'liveness'>;
  /** Of a call of a model, and of a tool call that a model made. */
  agentLog?: AgentLog;
  /** The same whichever worker asks and however often. Each attempt of `retry:` is an effect of its own. */
  effectId: string;
  /** For other services: also the same in all attempts of `retry:`, as long as the input is the same. */
  idempotencyKey: string;
  /** Aborts when the effect is killed or its `timeoutMs` is over. */
  signal: AbortSignal;
  /** Notes that effects of one run leave for each other in its journal. A note never changes. A run that moves loses them. */
  notes: { read(name: string): Json | undefined; write(name: string, note: Json): void };
}

/**
 * One type of effect. Its caller, `perform`, makes sure that the work is done once, is timed, can be killed, stays under
 * the size limit and has its secrets masked. Each method reports a failure by throwing a `QanatError`.
 */
export interface Performer<E extends Effect> {
  /** The resolved input: all that decides what the effect does, and nothing that only `checkResult` uses. */
  input(effect: E): Json;
  /** What a retry compares, where that is not `input`. */
  reuseInput?(effect: E, context: EffectContext): Json | undefined;
  /** The input in a line or a few, for people. The caller clips it. */
  describe(effect: E): string;
  /** The fields of its outcome that follow from the effect alone. */
  fields?(effect: E): Pick<Outcome, 'access' | 'replaces' | 'idempotencyKey' | 'answered'>;
  /** Checks permissions and arguments. It may be called any number of times, so it changes nothing. */
  prepare(effect: E, context: EffectContext): Work | Promise<Work>;
  /** Throws if the result fails the step. A retry calls it again on an old result, with the effect as it is by then. */
  checkResult(effect: E, result: Json): void;
  /** Gives a masked result of an earlier run as the effect would decode it now, if that may differ. */
  decodeAgain?(effect: E, result: Json, context: EffectContext): Json | undefined;
  /** Called, perhaps more than once, after an outcome that was not reused is in the journal. */
  afterOutcome?(effect: E, outcome: Outcome, context: EffectContext): Promise<void>;
}

/** Throws unless a result has the step's schema. */
export function checkConforms(schema: Schema, result: Json): void {
  const problems = schemaProblems(schema.fields, result);
  if (problems.length > 0)
    throw new QanatError('schema', `The result does not match the schema ${schema.name}: ${problems.join('; ')}`);
}

/** An outcome's `print`. Stored runs hold it, so it can never change. */
export function inputHash(type: Effect['type'], input: Json): string {
  return sha256(JSON.stringify([type, input])).slice(0, 24);
}
