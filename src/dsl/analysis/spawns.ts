import { mostSpawns } from '../dot/work.ts';
import type { Argument, OnError, Pipelines, Step } from '../plan.ts';
import { calledSteps, childSteps, perPlan, targetsOf } from './walk.ts';

interface SpawnRange {
  min: number;
  /** `Infinity` if it depends on data. */
  max: number;
}

/** `min` holds unless a step fails, and `leading` even then: no step that could fail comes before those agents. */
type Count = SpawnRange & { leading: number };

const NONE: Count = { min: 0, leading: 0, max: 0 };

/**
 * How many agent steps one run of a step is certain to start, and at most. `onError` is the policy that it runs
 * under: with `continue`, a failure on the way to an agent step spares that spawn and does not end the run.
 */
export function spawnRange(step: Step, pipelines: Pipelines, onError?: OnError): SpawnRange {
  const { min, max } = under(onError, countOf(step, pipelines));
  return { min, max };
}

const countOf: (step: Step, pipelines: Pipelines) => Count = perPlan((step, pipelines) => {
  const own = unconditionalCount({ ...step, undo: undefined }, pipelines);
  const count = step.undo ? { ...own, max: own.max + countOf(step.undo, pipelines).max } : own;
  return step.if === undefined ? count : { ...NONE, max: count.max };
});

function unconditionalCount(step: Step, pipelines: Pipelines): Count {
  const of = (child: Step) => countOf(child, pipelines);
  switch (step.kind) {
    case 'agent':
      return { min: 1, leading: 1, max: step.retry?.attempts ?? 1 };
    case 'steps':
      return inSequence(step.steps.map(of));
    case 'call':
    case 'match':
      return targetsOf(step)
        .map((target) => inSequence(calledSteps(target, pipelines).map(of)))
        .reduce(either);
    case 'fold': {
      const rounds = lengthOf(step.over, step.maxItems);
      const count = times(of(step.do), step.until ? { ...rounds, min: Math.min(rounds.min, 1) } : rounds);
      return { ...count, leading: 0 };
    }
    case 'repeat':
      return times(of(step.do), { min: 1, max: step.max ?? Infinity });
    case 'for_each':
      return inSequence([times(attempted(step.onError, of(step.do)), lengthOf(step.over)), of(step.collect)]);
    case 'parallel':
      return inSequence([...step.branches.map((branch) => attempted(step.onError, of(branch.do))), of(step.collect)]);
    case 'node': {
      const certain = Number('brief' in step.work);
      const branches = 'branches' in step.work ? step.work.branches.map((branch) => of(branch.do)) : [];
      const max = (mostSpawns(step) + inSequence(branches).max) * (step.maxVisits ?? 1);
      return { min: certain, leading: certain, max };
    }
    default:
      return { ...NONE, max: inSequence(childSteps(step).map(of)).max };
  }
}

function inSequence(counts: Count[]): Count {
  const total = (key: keyof Count) => counts.reduce((sum, count) => sum + count[key], 0);
  return { min: total('min'), leading: counts[0]?.leading ?? 0, max: total('max') };
}

function either(a: Count, b: Count): Count {
  return { min: Math.min(a.min, b.min), leading: Math.min(a.leading, b.leading), max: Math.max(a.max, b.max) };
}

function under(onError: OnError | undefined, count: Count): Count {
  return onError === 'continue' ? { ...count, min: count.leading } : count;
}

function attempted(onError: OnError, count: Count): Count {
  return times(under(onError, count), { min: 1, max: onError === 'continue' ? 1 : onError.retries + 1 });
}

function times(count: Count, { min, max }: SpawnRange): Count {
  // Nothing, repeated without bound, is still nothing.
  return { min: count.min * min, leading: min > 0 ? count.leading : 0, max: count.max && max && count.max * max };
}

function lengthOf(list: Argument, most = Infinity): SpawnRange {
  if (!('value' in list && Array.isArray(list.value))) return { min: 0, max: most };
  const length = Math.min(list.value.length, most);
  return { min: length, max: length };
}
