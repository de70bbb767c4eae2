/** From what a person typed as a STEP to the steps of a run. Every command that takes a STEP comes here. */
import { QanatError } from '../../common/errors.ts';
import { LIMITS } from '../../common/limits.ts';
import { isFullPath, isInLoop, pathsAround, withinAny } from '../../common/step-paths.ts';
import { clip, didYouMean, plural, shellWord } from '../../common/text.ts';
import { namesStep } from '../../dsl/analysis/step-names.ts';
import type { StepRecord } from '../../protocol/records.ts';
import type { RunStep } from './step-reducer.ts';
import type { StepSelection } from './steps.ts';

export type StepName = Pick<StepRecord, 'step'> & Partial<Pick<StepRecord, 'label' | 'named' | 'store'>>;
type ReadSteps = (selection: StepSelection) => Promise<RunStep[]>;

const MAX_LISTED = 5;

/** The names that a workflow understands too: a path, an `output`, a node's name and a label. */
export const isCalled = (name: string, { step, store, label, named }: StepName): boolean =>
  namesStep(name, { path: step, output: store, label: named && label });

/** The end of a path, as a tree shows it under the step's parent, or a branch's name, as a picture shows it. */
function endsPath(name: string, { step }: StepName): boolean {
  return endsOf(step).some((end) => end === `branches.${name}` || namesStep(name, { path: end }));
}

const endsOf = (path: string) => [...pathsAround(path)].map((around) => path.slice(around.length + 1));

/** A view puts a text on one line, and cuts a long one short with `…`. A record does the same to a long item. */
function isShownAs(name: string, { step, label = '' }: StepName): boolean {
  const [typed, shown] = [oneLine(name), oneLine(label)];
  if (typed === shown) return true;
  if (shown.length > 1 && shown.endsWith('…') && typed.startsWith(shown.slice(0, -1))) return true;
  const start = typed.slice(0, -1);
  return typed.endsWith('…') && start !== '' && [shown, step, ...endsOf(step)].some((text) => text.startsWith(start));
}

const oneLine = (text: string) => text.replace(/\s+/g, ' ').trim();

/** The steps that `name` names. The first of these rules that finds any decides. */
export function matchSteps<T extends StepName>(name: string, steps: T[]): T[] {
  const isPath = (_: string, { step }: StepName) => step === name;
  for (const rule of name.trim() === '' ? [] : [isPath, isCalled, endsPath, isShownAs]) {
    const found = steps.filter((step) => rule(name, step));
    if (found.length > 0) return found;
  }
  return [];
}

/**
 * The steps of a run that `name` names, at least one. A path, or the name of a step outside loops, is found without
 * reading every item.
 */
export async function findSteps(
  id: string,
  name: string,
  read: ReadSteps,
  { nested }: Pick<StepSelection, 'nested'> = {},
): Promise<RunStep[]> {
  const paths = isFullPath(name)
    ? [name]
    : (await read({ outline: true })).filter((step) => isCalled(name, step)).map(({ step }) => step);
  const direct = paths.length > 0 && !name.includes('[*]') ? await read({ paths, nested }) : [];
  if (direct.length > 0) return direct;

  const all = await read({});
  const found = matchSteps(name, all);
  if (found.length === 0) throw noSuchStep(id, name, all);
  const isInside = withinAny(found.map(({ step }) => step));
  return nested ? all.filter(({ step }) => isInside(step)) : found;
}

/**
 * One path for all that was found. If `name` is the end of a path and has a `[*]`, so has the answer.
 * Throws `invalid` if it takes more than one path.
 */
export function onePathFor(name: string, found: StepName[]): string {
  const patterns = found.map(({ step }) => {
    const end = endsOf(step).find((each) => namesStep(name, { path: each }));
    return end !== undefined && name.includes('[*]') ? step.slice(0, -end.length) + name : step;
  });
  return new Set(patterns).size === 1 ? (patterns[0] as string) : onlyStep(name, found).step;
}

export function noSuchStep(id: string, name: string, steps: StepName[]): QanatError {
  const rule = isInLoop(name)
    ? `A loop without effects records only its first ${LIMITS.recordedRounds} rounds and the ones that fail.`
    : "Name a step by its path, its output, its node's name or its label.";
  const advice = `\`qanat status ${shellWord(id)}\` shows the steps.`;
  return new QanatError(
    'invalid',
    `Run ${id} has no record of a step "${clip(name, 200)}".${suggestionsFor(name, steps)} ${rule} ${advice}`,
  );
}

export function suggestionsFor(name: string, steps: StepName[]): string {
  const names = steps.flatMap(({ step, store, label, named }) => [
    step,
    store,
    named && label,
    /\.(?:nodes|branches)\.([^.]+)$/.exec(step)?.[1],
  ]);
  return didYouMean(name, new Set(names.filter((each) => typeof each === 'string')));
}

/** For a command that acts on one step. */
export function onlyStep<T extends StepName>(name: string, found: T[]): T {
  if (found.length === 1) return found[0] as T;
  const listed = found.slice(0, MAX_LISTED).map(({ step, label, named }) => `\n  ${step}${named ? `  ${label}` : ''}`);
  const more = found.length > MAX_LISTED ? '\n  …' : '';
  throw new QanatError(
    'invalid',
    `"${clip(name, 200)}" names ${plural(found.length, 'step')}. Give the path of one:${listed.join('')}${more}`,
  );
}
