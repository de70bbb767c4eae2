import type { QanatError } from '../common/errors.ts';
import type { Json } from '../common/json.ts';
import { namesStep } from '../dsl/analysis/step-names.ts';
import { isTruthy } from '../dsl/expression/values.ts';
import type { Step } from '../dsl/plan.ts';
import { expected } from './failure.ts';
import { commit, isTaskSpent, meter } from './history.ts';
import { evaluate, type Scope } from './scope.ts';
import { runAgent } from './steps/agent.ts';
import { runAsk } from './steps/ask.ts';
import { runCall } from './steps/call.ts';
import { runDot } from './steps/dot.ts';
import { runFail } from './steps/fail.ts';
import { runFold } from './steps/fold.ts';
import { runForEach } from './steps/for-each.ts';
import { runGraph } from './steps/graph.ts';
import { runMatch } from './steps/match.ts';
import { runNode } from './steps/node.ts';
import { runParallel } from './steps/parallel.ts';
import { runSteps } from './steps/sequence.ts';
import { runShell } from './steps/shell.ts';
import { runTool } from './steps/tool.ts';
import { runTransform } from './steps/transform.ts';
import { applyStub, matches, standsIn } from './stubs.ts';
import { beginTrace, endTrace } from './trace.ts';

type Runner<S> = (step: S, scope: Scope) => Json | Promise<Json>;

/** What one step costs the interpreter, in the units of the evaluator's meter. */
const STEP_WORK = 400;

// A function, because the steps that hold steps import this module in turn.
function runners(): { [K in Step['kind']]: Runner<Extract<Step, { kind: K }>> } {
  return {
    transform: runTransform,
    tool: runTool,
    shell: runShell,
    agent: runAgent,
    call: runCall,
    match: runMatch,
    fold: runFold,
    for_each: runForEach,
    parallel: runParallel,
    steps: runSteps,
    fail: runFail,
    ask: runAsk,
    graph: runGraph,
    dot: runDot,
    node: runNode,
  };
}

/** Runs one step, at `scope.path`. Gives `undefined` if its `if` skipped it. Its `output` is the caller's to store. */
export async function runStep(step: Step, scope: Scope): Promise<Json | undefined> {
  meter.work += STEP_WORK;
  if (isTaskSpent()) await commit();
  scope.stop.check();
  const { from, stubs, real } = scope.charter;
  if (from !== undefined && namesStep(from, scope.path, step.output)) scope.thread.since = undefined;

  const trace = beginTrace(step, scope);
  try {
    if (step.if !== undefined && !isTruthy(evaluate(step.if, scope))) {
      endTrace(trace, 'skipped');
      return undefined;
    }
    const stub = stubs?.find((each) => standsIn(each, step, scope));
    const own: Scope = real?.some((pattern) => matches(pattern, step, scope.path)) ? { ...scope, real: true } : scope;
    const result = await (stub ? applyStub(stub, step, own) : (runners()[step.kind] as Runner<Step>)(step, own));
    endTrace(trace, 'ok', result);
    return result;
  } catch (error) {
    const failure = locate(error, step, scope);
    endTrace(trace, failure.kind === 'cancelled' ? 'cancelled' : 'failed');
    throw failure;
  }
}

/** The result of a step, or the pipe that passes a skipped one. */
export async function resultOfStep(step: Step, scope: Scope): Promise<Json> {
  const result = await runStep(step, scope);
  return result === undefined ? scope.pipe : result;
}

/** Names the step in an error that no step inside it has claimed. */
export function locate(error: unknown, step: Step, { path, file }: Pick<Scope, 'path' | 'file'>): QanatError {
  const failure = expected(error);
  if (failure.details.step === undefined) Object.assign(failure.details, { step: path, file, line: step.at.line });
  return failure;
}
