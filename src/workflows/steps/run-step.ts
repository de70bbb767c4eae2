/** What every step goes through: its record, its `if`, any stub, and then the runner of its kind. */
import type { Json } from '../../common/json.ts';
import { withoutAbsent } from '../../dsl/absence.ts';
import { isInstant } from '../../dsl/analysis/plan-facts.ts';
import { namesStep, type StepName } from '../../dsl/analysis/step-names.ts';
import { withComputed } from '../../dsl/computed.ts';
import { isTruthy } from '../../dsl/expression/values.ts';
import { kindOf } from '../../dsl/kinds.ts';
import type { Step } from '../../dsl/plan.ts';
import { restart } from '../engine/branch.ts';
import type { Scope } from '../engine/engine.ts';
import { evaluate } from '../engine/scope.ts';
import { runAgent } from './agent.ts';
import { runAsk } from './ask.ts';
import { runCall, runMatch } from './call.ts';
import { withConcurrency } from './concurrency.ts';
import { runNode } from './dot/node.ts';
import { runDot } from './dot/walk.ts';
import { runOwnCode, runRemoteCall } from './external.ts';
import { runFail } from './fail.ts';
import { runFold } from './fold.ts';
import { runForEach } from './for-each.ts';
import { runGraph } from './graph/graph.ts';
import { runIsolated } from './isolate.ts';
import { observe } from './observe.ts';
import { runParallel } from './parallel.ts';
import { beginStep, endStep, failStep } from './record.ts';
import { runRepeat } from './repeat.ts';
import { runSteps } from './sequence.ts';
import { runShell } from './shell.ts';
import { runSleep } from './sleep.ts';
import { applyStub, findStub, matches } from './stubs.ts';
import { runTool } from './tool.ts';
import { runTransform } from './transform.ts';
import { runUndoable } from './undo.ts';
import { runWait } from './wait.ts';

type Runner<S> = (step: S, scope: Scope) => Json | Promise<Json>;

const RUNNERS: { [K in Step['kind']]: Runner<Extract<Step, { kind: K }>> } = {
  transform: runTransform,
  tool: runTool,
  shell: runShell,
  agent: runAgent,
  call: runCall,
  remote_call: runRemoteCall,
  workflow: runOwnCode,
  activity: runOwnCode,
  match: runMatch,
  fold: runFold,
  repeat: runRepeat,
  for_each: runForEach,
  parallel: runParallel,
  steps: runSteps,
  fail: runFail,
  ask: runAsk,
  sleep: runSleep,
  wait: runWait,
  graph: runGraph,
  dot: runDot,
  node: runNode,
};

/** What one step costs the interpreter, in the units of the evaluator's meter. */
const STEP_WORK = 400;

/**
 * Runs one step, at `outer.path`. Gives `undefined` if its `if` skipped it. The caller stores its `output`.
 *
 * @param isItem it is the `do` of a loop, so its item names it unless it has a label.
 */
export async function runStep(step: Step, outer: Scope, isItem = false): Promise<Json | undefined> {
  const { engine, config } = outer;
  outer.meter.work += STEP_WORK;
  if (engine.history.isTaskFull) await engine.endTask();
  outer.stop.check();

  const scope = beginStep(step, outer, isItem);
  const name = { path: scope.path, output: step.output, label: scope.record.named && scope.record.label };
  if (config.context.reuses !== undefined) applyRetryOptions(name, scope);
  try {
    if (step.if !== undefined && !isTruthy(evaluate(step.if, scope))) return void endStep(step, scope, isItem);
    if (config.observe) observe(config.observe, step, name, scope);
    const stub = findStub(step, name, scope);
    if (config.real?.some((pattern) => matches(pattern, step, name))) scope.real = true;
    const run = step.isolate ? runInWorktree : (RUNNERS[step.kind] as Runner<Step>);
    const body = (own: Scope) => (stub ? applyStub(stub, step, own) : run(withComputed(step, own), own));
    const result = tidy(step, await (step.undo || step.concurrency ? runGuarded(step, scope, body) : body(scope)));
    endStep(step, scope, isItem, result);
    return result;
  } catch (error) {
    throw failStep(error, step, scope, isItem);
  }
}

const runInWorktree: Runner<Step> = (step, scope) =>
  runIsolated(step, scope, async (inner) => (RUNNERS[step.kind] as Runner<Step>)(step, inner));

function tidy(step: Step, result: Json): Json {
  return 'schema' in step && step.schema && !step.isolate ? withoutAbsent(step.schema.fields, result) : result;
}

/** Runs a step under its lock, and keeps its `undo` for later. */
function runGuarded(step: Step, outer: Scope, body: (scope: Scope) => Json | Promise<Json>): Promise<Json> {
  const run = async (scope: Scope) => tidy(step, await body(scope));
  const undoable = step.undo ? (scope: Scope) => runUndoable(step, scope, run) : run;
  return step.concurrency ? withConcurrency(step.concurrency, outer, undoable) : undoable(outer);
}

function applyRetryOptions(name: StepName, scope: Scope): void {
  const { from, restarts = [], keep, context } = scope.config;
  for (const { step, generation } of restarts) if (namesStep(step, name)) restart(scope.branch, generation, true);
  if (from !== undefined && namesStep(from, name)) restart(scope.branch, context.chain?.generation, true);
  if (keep?.some((step) => namesStep(step, name))) scope.keep = true;
}

/** The result of a step, or the pipe that passes a skipped one. */
export async function resultOfStep(step: Step, scope: Scope, isItem = false): Promise<Json> {
  const result = await runStep(step, scope, isItem);
  return result === undefined ? scope.pipe : result;
}

/** Runs the step of a graph's node. Once the history is full, one that may add much to it gets a child workflow. */
export function runNodeStep(step: Step, scope: Scope): Promise<Json> {
  const { engine, config } = scope;
  if (!engine.history.isFull() || kindOf(step).addsFewEvents(step) || isInstant(step, config.pipelines)) {
    return resultOfStep(step, scope);
  }
  return engine.runChild<Step, Json>('node', { job: step, scope, steps: [step], title: '' });
}
