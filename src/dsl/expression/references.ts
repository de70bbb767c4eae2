import { type Name, type Node, operandsOf, type Path } from './syntax.ts';

/**
 * One read of a free name: `ctx`, `pipe`, a store and so on. `get(ctx.a, 'b.c')` has the name `ctx`, the field `a` and
 * the optional fields `b` and `c`. With no fields of either sort, the whole value is read.
 */
export interface Reference extends Path {
  /** Fields below `fields` that `get` reads, and which may be missing. */
  optional: Name[];
}

/** Everything that an expression reads from outside, in the order of its source. Lambda parameters are left out. */
export function references(root: Node): Reference[] {
  const found: Reference[] = [];
  const visit = (node: Node, parameters: string[], optional: Name[] = []): void => {
    if (node.type === 'path' && !parameters.includes(node.name)) {
      found.push({ name: node.name, offset: node.offset, fields: node.fields, optional });
    }
    operandsOf(node).forEach((operand, index) => {
      visit(operand, parameters, node.type === 'get' && index === 0 ? [...node.fields, ...optional] : []);
    });
    if (node.type === 'call' && node.lambda) visit(node.lambda.body, [...parameters, node.lambda.parameter]);
  };
  visit(root, []);
  return found;
}
