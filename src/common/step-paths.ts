/** What the paths of steps say: which step holds which, and in what order to show them. */

export interface StepNode<T> {
  record: T;
  /** Its path from its parent on. */
  name: string;
  children: StepNode<T>[];
}

/** A path from the top of the pipeline, as opposed to a name or the end of a path. */
export const isFullPath = (text: string): boolean => /^(steps|finally)\[(\d+|\*)\]/.test(text);

export const isInLoop = (path: string): boolean => /\.do\[\d+\](\.|$)/.test(path);

/** The index of a loop's item, or the number of a later visit of a node. */
const REPETITION = /\.do\[\d+\]|@\d+(?=\.|$)/g;

/** The place in the plan of the step at a path: it has `[*]` for each index, and no numbers of visits. */
export const patternOf = (path: string): string =>
  path.replace(REPETITION, (found) => (found[0] === '@' ? '' : '.do[*]'));

/** The path of a visit of a node. The first has the node's own path. */
export const visitPath = (path: string, visit: number): string => (visit === 1 ? path : `${path}@${visit}`);

export const visitOf = (path: string): number => Number(/@(\d+)$/.exec(path)?.[1] ?? 1);

/** Whether `path` is the step `outer`, or a step inside it. */
export const isWithin = (path: string, outer: string): boolean => path === outer || path.startsWith(`${outer}.`);

/** The paths of the steps that may hold a step, the nearest first. */
export function* pathsAround(path: string): Generator<string> {
  for (let cut = path.lastIndexOf('.'); cut > 0; cut = path.lastIndexOf('.', cut - 1)) yield path.slice(0, cut);
}

/** Whether a path is one of these steps, or is inside one. */
export function withinAny(paths: Iterable<string>): (path: string) => boolean {
  const outer = new Set(paths);
  return (path) => outer.has(path) || [...pathsAround(path)].some((around) => outer.has(around));
}

/** Puts each step under the nearest one around it. Steps with the same parent keep their order. */
export function nest<T extends { step: string }>(records: T[]): StepNode<T>[] {
  const nodes = new Map<string, StepNode<T>>();
  for (const record of records) nodes.set(record.step, { record, name: record.step, children: [] });
  const roots: StepNode<T>[] = [];
  for (const [path, node] of nodes) {
    const parent = [...pathsAround(path)].find((around) => nodes.has(around));
    if (parent !== undefined) node.name = path.slice(parent.length + 1);
    (parent === undefined ? roots : (nodes.get(parent) as StepNode<T>).children).push(node);
  }
  return roots;
}

/** Each step comes before the steps inside it. Items go by their index, and other steps by when they started. */
export function inRunOrder<T extends { step: string; started?: number }>(records: T[]): T[] {
  const ordered: T[] = [];
  const add = (nodes: StepNode<T>[]) => {
    // Format 1 has no times outside its outline, and there the order of the history stands.
    const isTimed = nodes.every(({ record }) => record.started !== undefined);
    const keyed = nodes.map((node) => ({ node, item: Number(/^do\[(\d+)\]/.exec(node.name)?.[1] ?? 2 ** 32) }));
    keyed.sort(
      (a, b) => a.item - b.item || (isTimed ? Number(a.node.record.started) - Number(b.node.record.started) : 0),
    );
    for (const { node } of keyed) {
      ordered.push(node.record);
      add(node.children);
    }
  };
  add(nest(records));
  return ordered;
}
