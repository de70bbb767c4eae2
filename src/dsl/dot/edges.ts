import { didYouMean } from '../../common/text.ts';
import type { Findings } from '../load/findings.ts';
import { AttributeReader } from './attributes.ts';
import { parseCondition } from './condition.ts';
import type { EdgeSyntax } from './digraph.ts';
import { testsIn } from './logic.ts';
import { type DotEdge, STATUSES } from './plan.ts';

export const EDGE_ATTRIBUTES = ['label', 'condition', 'weight'];

/** An edge, with what the checks need beside it. */
export interface ReadEdge {
  from: string;
  edge: DotEdge;
  attributes: AttributeReader;
}

export function readEdge({ from, to, offset, attributes: written }: EdgeSyntax, findings: Findings): ReadEdge {
  const attributes = new AttributeReader(written, offset, findings);
  const weight = attributes.decimal('weight', 'a number above 0', (value) => value > 0) ?? 1;
  const edge = { to, label: attributes.raw('label'), condition: readCondition(attributes, 'condition'), weight };
  return { from, edge, attributes };
}

/** The source of a condition, once it is known to parse. */
export function readCondition(attributes: AttributeReader, name: string): string | undefined {
  const condition = attributes.parsed(name, parseCondition);
  for (const { of, value } of condition ? testsIn(condition) : []) {
    if (of !== 'status' || STATUSES.some((status) => status === value)) continue;
    const message = `No outcome has the status '${value}': it is pass, fail, error or skipped.${didYouMean(value, STATUSES)}`;
    attributes.findings.add('warning', attributes.at(name), message);
  }
  return condition && attributes.text(name);
}
