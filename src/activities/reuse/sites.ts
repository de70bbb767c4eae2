/** Finds the steps of an earlier plan again in a new one, after any edits. No I/O. */

import { diffArrays } from 'diff';
import { distance } from 'fastest-levenshtein';
import { own } from '../../common/json.ts';
import { patternOf, visitOf, visitPath } from '../../common/step-paths.ts';
import { type ChildStep, childrenOf, kindOf, listed } from '../../dsl/kinds.ts';
import type { Pipeline, Plan, Step } from '../../dsl/plan.ts';

/** A place in a plan where a step runs. A pipeline that is called twice has each of its steps at two sites. */
export interface Site {
  /** Its path, with `[*]` for the index of each loop. */
  pattern: string;
  step: Step;
  file: string;
  parent?: Site;
  /** It performs effects itself. */
  hasEffect: boolean;
  /** What decides its input, as it is written. Of a step that only holds others: its kind. */
  text: string;
  /** All that decides whether it runs, and how often, as it is written. */
  conditions: string;
  /** It runs exactly once in every run that gets this far. */
  isCertain: boolean;
}

/** Calls can make a plan's sites grow exponentially. Effects at any further sites are matched by their input alone. */
const MAX_SITES = 200_000;
const MAX_EDITS = 2000;
const MAX_PAIRS = 10_000;
const COMPARED_CHARS = 300;
const ALWAYS_RUN_CHILDREN: Step['kind'][] = ['steps', 'call', 'parallel'];

/** Whether a path is that of a question's `notify`, or is inside one. A retry never reuses those. */
export const isNotify = (path: string): boolean =>
  /\.notify(\.|$)/.test(path.replace(/\.(nodes|branches|validators)\.[^.]+/g, ''));

/** In the order of the definition, each before the sites inside it. */
export function sitesOf({ entry, pipelines }: Plan): Site[] {
  const sites = new Map<string, Site>();
  const visitPipeline = (name: string, parent?: Site) => {
    const { steps, finally: cleanUp = [], file } = own(pipelines, name) as Pipeline;
    for (const child of [...listed('steps', steps), ...listed('finally', cleanUp)]) visit(child, file, parent);
  };
  const visit = ({ segment, step }: ChildStep, file: string, parent?: Site) => {
    if (segment === undefined || segment === 'notify' || sites.size >= MAX_SITES) return;
    const site = siteOf(step, parent ? `${parent.pattern}.${segment}` : segment, file, parent);
    // The cases of a `match` have the same paths, so they are one site, which has the text of all of them.
    const same = sites.get(site.pattern);
    if (same)
      Object.assign(same, {
        text: same.text + site.text,
        hasEffect: same.hasEffect || site.hasEffect,
        conditions: same.conditions + site.text,
      });
    else sites.set(site.pattern, site);
    const kind = kindOf(step);
    for (const child of childrenOf(step)) visit(child, file, same ?? site);
    for (const name of new Set(kind.targets(step).map(({ pipeline }) => pipeline))) visitPipeline(name, same ?? site);
  };
  visitPipeline(entry);
  return [...sites.values()];
}

function siteOf(step: Step, pattern: string, file: string, parent?: Site): Site {
  const work = workOf(step);
  const around = parent && partsOf(parent.step);
  return {
    pattern,
    step,
    file,
    parent,
    hasEffect: work.length > 0,
    text: JSON.stringify([step.kind, step.kind === 'node' && step.name, work.map(partsOf)]),
    conditions: `${parent?.conditions ?? ''}${JSON.stringify([around, step.if])}`,
    isCertain:
      step.if === undefined && (!parent || (parent.isCertain && ALWAYS_RUN_CHILDREN.includes(parent.step.kind))),
  };
}

/** The step itself if it has effects, or what a DOT node does. */
export function workOf(step: Step): Step[] {
  const kind = kindOf(step);
  if (kind.hasEffect) return [step];
  return kind.children(step).flatMap((child) => (child.segment === undefined ? child.step : []));
}

function partsOf(step: Step): unknown[] {
  const kind = kindOf(step);
  return [kind.hasEffect && kind.summary(step), kind.arguments(step), kind.formulas(step), kind.targets(step)];
}

/** Whether the first site has always ended before the second begins. The order inside a graph is not known here. */
export function precedes(first: Site, second: Site): boolean {
  const [a, b] = [first.pattern.split('.'), second.pattern.split('.')];
  const at = a.findIndex((segment, index) => segment !== b[index]);
  if (b[at] === 'collect') return true;
  const [before, after] = [a[at], b[at]].map((segment) => Number(/^steps\[(\d+)\]$/.exec(segment ?? '')?.[1]));
  return (before as number) < (after as number);
}

/** A site and those around it, the nearest first. */
export function* sitesAround(site: Site | undefined): Generator<Site> {
  for (let next = site; next !== undefined; next = next.parent) yield next;
}

/** For each site of an earlier plan, by its pattern, the site that is the same step in the new plan. */
export class Alignment {
  private readonly pairs = new Map<string, { before: Site; now: Site }>();

  constructor(
    private readonly before: Site[],
    now: Site[],
  ) {
    const options = { comparator: (a: Site, b: Site) => a.text === b.text, maxEditLength: MAX_EDITS };
    const changes = diffArrays(before, now, options) ?? [
      { removed: true, added: false, count: before.length },
      { removed: false, added: true, count: now.length },
    ];
    const gaps = [{ before: [] as Site[], now: [] as Site[] }];
    let [i, j] = [0, 0];
    for (const { added, removed, count } of changes) {
      const gap = gaps.at(-1) as (typeof gaps)[0];
      for (let left = count; left > 0; left--) {
        if (removed) gap.before.push(before[i++] as Site);
        else if (added) gap.now.push(now[j++] as Site);
        else this.pair(before[i++] as Site, now[j++] as Site);
      }
      if (!added && !removed) gaps.push({ before: [], now: [] });
    }

    const taken = new Set<Site>();
    const pairIfFree = (old: Site, site: Site | undefined) => {
      if (site === undefined || this.pairs.has(old.pattern) || taken.has(site)) return;
      taken.add(site);
      this.pair(old, site);
    };
    // First the steps that have moved, and then those that were edited where they stand.
    const added = new Map<string, Site[]>();
    for (const site of gaps.flatMap((gap) => gap.now).reverse()) {
      if (!added.get(site.text)?.push(site)) added.set(site.text, [site]);
    }
    for (const old of gaps.flatMap((gap) => gap.before)) pairIfFree(old, added.get(old.text)?.pop());
    for (const gap of gaps) for (const [old, site] of mostAlikeFirst(gap.before, gap.now)) pairIfFree(old, site);
  }

  /** Where a step of the earlier run is in the new plan. Undefined if it is gone, or has moved into or out of a loop. */
  find(path: string): { path: string; before: Site; now: Site } | undefined {
    const pair = this.pairs.get(patternOf(path));
    const indexes = path.match(/\.do\[\d+\]/g) ?? [];
    if (pair === undefined || pair.now.pattern.split('.do[*]').length !== indexes.length + 1) return undefined;
    if (pair.now.pattern === pair.before.pattern) return { ...pair, path };
    const moved = pair.now.pattern.replace(/\.do\[\*\]/g, () => indexes.shift() as string);
    return { ...pair, path: visitPath(moved, visitOf(path)) };
  }

  /** The site of a step in the earlier plan. */
  siteBefore(path: string): Site | undefined {
    return this.before.find(({ pattern }) => pattern === patternOf(path));
  }

  private pair(before: Site, now: Site): void {
    this.pairs.set(before.pattern, { before, now });
  }
}

/** The pairs that may be one step before and after an edit. */
function mostAlikeFirst(before: Site[], now: Site[]): [Site, Site | undefined][] {
  if (before.length * now.length > MAX_PAIRS) return before.map((old, index) => [old, now[index]]);
  const difference = ([{ step: a, text }, site]: [Site, Site]) => {
    const isNamedAlike = (a.output && a.output === site.step.output) || (a.label && a.label === site.step.label);
    return isNamedAlike ? -1 : distance(text.slice(0, COMPARED_CHARS), site.text.slice(0, COMPARED_CHARS));
  };
  return before
    .flatMap((old) => now.filter((site) => site.hasEffect === old.hasEffect).map((site): [Site, Site] => [old, site]))
    .map((pair) => ({ pair, difference: difference(pair) }))
    .sort((a, b) => a.difference - b.difference)
    .map(({ pair }) => pair);
}
