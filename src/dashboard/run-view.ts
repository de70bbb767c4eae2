/** A run as its page shows it. It reads little, however many items the run has. */

import type { RunStep } from '../client/inspect/step-reducer.ts';
import type { Qanat } from '../client/qanat.ts';
import type { Run } from '../client/run.ts';
import type { Json } from '../common/json.ts';
import { shown } from '../common/masks.ts';
import { pathsAround } from '../common/step-paths.ts';
import { preview } from '../common/text.ts';
import { addSpend, type Dropped, NO_SPEND, type RunFailure, type Spend, type StepUsage } from '../protocol/result.ts';
import type { RunView } from './views.ts';

/** Up to this many items, the page of a closed run has the steps inside its loops too. */
const FEW_ITEMS = 200;
const VALUE_CHARS = 200_000;

export async function runView(qanat: Qanat, run: Run): Promise<RunView> {
  const [summary, now] = await Promise.all([run.summary(), run.status()]);
  const common = { summary, temporalUrl: run.url };
  if (now.status === 'running' || now.status === 'waiting') {
    const { progress, questions = [], waits = [], retrying = [] } = now.data;
    const steps = progress ? [...progress.steps, ...progress.active] : await run.steps({ outline: true });
    return {
      ...common,
      spend: progress?.spend,
      steps: shown(steps.map(withoutValues)),
      dropped: {},
      questions,
      waits,
      retrying,
    };
  }

  const { usage, error, output, dropped = [], failed_undos } = now.data as Partial<RunFailure>;
  const [outline, { id: latest }] = await Promise.all([run.steps({ outline: true }), qanat.latest(run.id)]);
  const items = outline.reduce((sum, { items }) => sum + Math.max(items?.total ?? 0, items?.done ?? 0), 0);
  const steps = items > 0 && items <= FEW_ITEMS ? await run.steps({ brief: true }) : outline;
  const spends = spendByStep(usage?.steps ?? []);
  return {
    ...common,
    latest: latest === run.id ? undefined : latest,
    spend: addSpend(NO_SPEND, usage ?? NO_SPEND),
    steps: steps.map((step) => ({ ...withoutValues(step), usage: spends.get(step.step) })),
    dropped: countByLoop(dropped),
    questions: [],
    waits: [],
    retrying: [],
    failedUndos: failed_undos,
    error,
    output: output === undefined ? undefined : shortened(output),
  };
}

/** The value, or the start of its JSON if a page could not show it all. */
export function shortened(value: Json): Json {
  const text = preview(value, VALUE_CHARS);
  return text.length < VALUE_CHARS ? value : text;
}

function withoutValues({
  input: _i,
  output: _o,
  stdout: _s,
  stderr: _e,
  conversation: _c,
  error: _f,
  ...step
}: RunStep): RunStep {
  return step;
}

function countByLoop(dropped: Dropped[]): Record<string, number> {
  const counts: Record<string, number> = {};
  for (const { step } of dropped) {
    const loop = step.replace(/\.(do\[\d+\]|branches\.[^.]+)$/, '');
    counts[loop] = (counts[loop] ?? 0) + 1;
  }
  return counts;
}

function spendByStep(usages: StepUsage[]): Map<string, Spend> {
  const spends = new Map<string, Spend>();
  for (const usage of usages)
    for (const path of [usage.step, ...pathsAround(usage.step)])
      spends.set(path, addSpend(spends.get(path) ?? NO_SPEND, usage));
  return spends;
}
