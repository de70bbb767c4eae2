import type { JsonMap } from '../../common/json.ts';
import { compile } from '../expression/compile.ts';
import { holds, parseCondition } from './condition.ts';
import type { DotEdge, DotNode, DotStep, NodeOutcome } from './plan.ts';

type Crossing = Pick<DotNode, 'edges' | 'suggestedNext'> & Pick<DotStep, 'unmatched'>;

/** The node that follows an outcome, if any does. An edge whose condition is false takes no part in the later steps. */
export function chooseNext({ edges, suggestedNext, unmatched }: Crossing, outcome: NodeOutcome, context: JsonMap) {
  const plain = edges.filter(({ condition }) => condition === undefined);
  const met = edges.filter(({ condition }) => condition && holds(parseCondition(condition), outcome, context));
  return (
    firstTarget(heaviest(met)) ??
    plain.find(({ to }) => to === suggestedNext)?.to ??
    plain.find(({ label }) => label !== undefined && outcome.text.includes(label))?.to ??
    firstTarget(heaviest(plain)) ??
    (unmatched && firstTarget(edges))
  );
}

function heaviest(edges: DotEdge[]): DotEdge[] {
  const most = edges.reduce((weight, edge) => Math.max(weight, edge.weight), 0);
  return edges.filter(({ weight }) => weight === most);
}

/** In the language's own order of strings, which is that of their bytes in UTF-8. */
function firstTarget(edges: DotEdge[]): string | undefined {
  const pipe = edges.map(({ to }) => to);
  return pipe.length < 2 ? pipe[0] : (compile('sort(pipe)')({ ctx: {}, pipe, meter: { work: 0 } }) as string[])[0];
}
