/** Which steps can run after which. It may name a pair that never occurs, but leaves out none that can. */
import { type DotStep, successorsOf } from '../dot/plan.ts';
import { dagOf, inOrder } from '../graph/dag.ts';
import type { GraphStep } from '../graph/plan.ts';
import type { Step } from '../plan.ts';
import { childSteps } from './walk.ts';

/** Gives something that a step, or any step that it holds or calls, has. */
export type Search<T> = (step: Step) => T | undefined;

/** For each step of a sequence, what `search` finds in the steps before it. */
export function foundBeforeEach<T>(steps: Step[], search: Search<T>): (T | undefined)[] {
  let found: T | undefined;
  return steps.map((step) => {
    const before = found;
    found ??= search(step);
    return before;
  });
}

/**
 * For each of `childSteps(step)`, what `search` finds in a child that can begin before that one has ended. In a loop,
 * that includes the child itself.
 */
export function foundBeforeChildren<T>(step: Step, search: Search<T>): (T | undefined)[] {
  const children = childSteps(step);
  const inAny = (steps: Step[]) => steps.map(search).find((found) => found !== undefined);
  switch (step.kind) {
    case 'steps':
    case 'ask':
      return foundBeforeEach(children, search);
    case 'node':
      return 'branches' in step.work ? children.map(() => inAny(children)) : foundBeforeEach(children, search);
    case 'for_each':
      return children.map(() => search(step.do));
    case 'parallel': {
      const mayRepeat = step.onError !== 'continue' && step.onError.retries > 0;
      const two = step.branches.filter((branch) => search(branch.do) !== undefined).slice(0, 2);
      return children.map((child) =>
        inAny(two.map((branch) => branch.do).filter((each) => mayRepeat || each !== child)),
      );
    }
    case 'graph':
      return inGraph(step, search);
    case 'dot': {
      const validators = children.slice(step.nodes.length);
      const inNodes = inAny(step.nodes.map((node) => node.do));
      return [...inDot(step, search), ...foundBeforeEach(validators, search).map((found) => inNodes ?? found)];
    }
    // A fold, and the safe answer for any other kind.
    default:
      return children.map(() => inAny(children));
  }
}

/** A node can run after every other, except those that always wait for it. Sets of nodes are bits. */
function inGraph<T>({ nodes }: GraphStep, search: Search<T>): (T | undefined)[] {
  const dag = dagOf(nodes);
  const bit = (node: number) => 1n << BigInt(node);
  const found: (T | undefined)[] = nodes.map(() => undefined);
  const awaited: bigint[] = [];
  let untouched = bit(nodes.length) - 1n;
  for (const node of inOrder(dag)) {
    const ways = (dag.needs[node] ?? []).map((need) => bit(need) | (awaited[need] ?? 0n));
    const waitsFor = ways.reduce((all, way) => (dag.eager[node] ? all & way : all | way), ways[0] ?? 0n);
    awaited[node] = waitsFor;
    const value = search(nodes[node]?.do as Step);
    if (value === undefined) continue;
    const later = untouched & ~waitsFor & ~bit(node);
    untouched &= ~later;
    for (const [other, digit] of [...later.toString(2)].reverse().entries()) if (digit === '1') found[other] = value;
  }
  return found;
}

/** A node can run after those that lead to it. The branches of a `parallel` node run together, before its converge node. */
function inDot<T>({ nodes, attractor }: DotStep, search: Search<T>): (T | undefined)[] {
  const next = new Map(nodes.map(({ name }): [string, string[][]] => [name, []]));
  const gateTargets = attractor?.gates.flatMap(({ target }) => target ?? []) ?? [];
  for (const each of nodes) {
    const { name, edges, do: node } = each;
    if (attractor) {
      next.get(name)?.push(successorsOf(each), gateTargets);
      continue;
    }
    const targets = edges.map(({ to }) => to);
    const following = 'converge' in node.work ? [...targets, node.work.converge] : targets;
    for (const from of node.work.handler === 'parallel' ? [name, ...targets] : [name]) next.get(from)?.push(following);
  }
  const found = new Map<string, T>();
  for (const { name, do: node } of nodes) {
    const value = search(node);
    if (value === undefined) continue;
    const reached = [name];
    for (const from of reached)
      for (const to of next.get(from)?.flat() ?? [])
        if (!found.has(to)) {
          found.set(to, value);
          reached.push(to);
        }
  }
  return nodes.map(({ name }) => found.get(name));
}
