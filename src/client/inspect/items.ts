/** The items of a loop, a page at a time, so that a loop of any size can be shown. */
import { itemLabel } from '../../dsl/analysis/label.ts';
import type { Dropped } from '../../protocol/result.ts';
import type { RunStep } from './step-reducer.ts';
import { MAX_PATHS_LOCATED, type StepSelection } from './steps.ts';

export interface ItemsOptions {
  /** The index of the first, or with `failed` its place among those that failed. 0 unless given. */
  from?: number;
  /** 100 unless given. */
  limit?: number;
  failed?: boolean;
}

/** An item's record. Of a dropped item, only its name and its error may be known. */
export type Item = Pick<RunStep, 'step' | 'label' | 'state'> & Partial<RunStep> & { index: number };

export interface ItemPage {
  /** How many there are in all. */
  total: number;
  /** Those that have not started are left out. */
  items: Item[];
}

interface Source {
  read(selection: StepSelection): Promise<RunStep[]>;
  /** Every item that failed, if the run's result lists them all. */
  dropped(): Promise<Dropped[] | undefined>;
}

/** @param loop the path of a `for_each`, a `fold` or a `repeat`. */
export async function readItems(loop: string, source: Source, options: ItemsOptions): Promise<ItemPage> {
  const { from = 0, limit = MAX_PATHS_LOCATED, failed } = options;
  if (failed) {
    const all = itemsOf(loop, await failedSteps(loop, source));
    return { total: all.length, items: all.slice(from, from + limit) };
  }
  const paths = Array.from({ length: limit }, (_, offset) => `${loop}.do[${from + offset}]`);
  const [[own], steps] = await Promise.all([
    source.read({ paths: [loop], brief: true }),
    source.read({ paths, brief: true }),
  ]);
  const items = itemsOf(loop, steps);
  const known = (items.at(-1)?.index ?? -1) + 1;
  // A repeat has no total.
  return { total: Math.max(own?.items?.total ?? own?.items?.done ?? 0, known), items };
}

/** To search the records means reading every item, so the result is used where it can be. */
async function failedSteps(loop: string, { read, dropped }: Source): Promise<Omit<Item, 'index'>[]> {
  const listed = await dropped();
  if (listed)
    return listed.map(({ step, item, label = itemLabel(item), error }) => ({ step, label, state: 'failed', error }));
  return (await read({ paths: [loop], nested: true, brief: true })).filter(({ state }) => state === 'failed');
}

function itemsOf(loop: string, steps: Omit<Item, 'index'>[]): Item[] {
  const items = steps.flatMap((step) => {
    const index = step.step.startsWith(loop) && /^\.do\[(\d+)\]$/.exec(step.step.slice(loop.length))?.[1];
    return index ? { ...step, index: Number(index) } : [];
  });
  return items.sort((a, b) => a.index - b.index);
}
