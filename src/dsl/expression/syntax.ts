import { QanatError } from '../../common/errors.ts';

/** A name as it was written. Offsets count UTF-16 units from the start of the source. */
export interface Name {
  name: string;
  offset: number;
}

/** `name.field.field` */
export interface Path extends Name {
  fields: Name[];
}

export interface Lambda {
  parameter: string;
  body: Node;
}

export type ArithmeticOperator = '+' | '-' | '*' | '/';
export type ComparisonOperator = '==' | '!=' | '<' | '>' | '<=' | '>=';

/** A chain of operators is one node, so a tree is only as deep as its brackets, whose nesting is limited. */
export type Node = { offset: number } & (
  | { type: 'literal'; value: null | boolean | number | string }
  | { type: 'list'; operands: Node[] }
  | { type: 'map'; keys: string[]; operands: Node[] }
  | ({ type: 'path' } & Path)
  | { type: 'not' | 'negate'; operands: [Node] }
  | { type: 'and' | 'or'; operands: Node[] }
  | { type: 'comparison'; operator: ComparisonOperator; operands: [Node, Node] }
  | { type: 'arithmetic'; operators: ArithmeticOperator[]; operands: Node[] }
  | { type: 'get'; fields: Name[]; operands: [base: Node, fallback?: Node] }
  | { type: 'call'; name: string; operands: Node[]; lambda?: Lambda }
);

export type NodeOf<Type extends Node['type']> = Node & { type: Type };

/** The nodes directly below one, without the body of its lambda. */
export function operandsOf(node: Node): Node[] {
  return 'operands' in node ? (node.operands as Node[]) : [];
}

/** The names in a dotted path that is written at `offset`. */
export function splitPath(path: string, offset: number): Name[] {
  let next = offset;
  return path.split('.').map((name) => {
    const segment = { name, offset: next };
    next += name.length + 1;
    return segment;
  });
}

/** A mistake in the text of an expression, and where in that text it is. */
export class ExpressionSyntaxError extends QanatError {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super('invalid', message);
  }
}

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
