import type { Json } from '../../common/json.ts';
import type { GraphStep } from '../../dsl/graph/plan.ts';
import { traverse } from '../graph/traverse.ts';
import { GraphWalker } from '../graph/walker.ts';
import type { Scope } from '../scope.ts';

export async function runGraph(step: GraphStep, scope: Scope): Promise<Json> {
  const walker = new GraphWalker(step, scope);
  await traverse(step, walker, scope);
  return walker.result(scope);
}
