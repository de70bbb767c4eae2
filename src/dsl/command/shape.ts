import type { Node } from '../expression/syntax.ts';

/** What a node of a command's expression is to the shell. */
type Shape =
  | { is: 'code'; code: string }
  | { is: 'sum' | 'and' | 'or'; operands: Node[] }
  | { is: 'words'; list: Node }
  | { is: 'data' };

/** String literals are code, also through `+`, `and` and `or`. `join(list, ' ')` is words. All else is one datum. */
export function shapeOf(node: Node): Shape {
  if (node.type === 'literal' && typeof node.value === 'string') return { is: 'code', code: node.value };
  if (node.type === 'and' || node.type === 'or') return { is: node.type, operands: node.operands };
  if (node.type === 'arithmetic' && node.operators.every((operator) => operator === '+')) {
    return { is: 'sum', operands: node.operands };
  }
  if (node.type === 'call' && node.name === 'join') {
    const [list, separator] = node.operands as [Node, Node];
    if (separator.type === 'literal' && separator.value === ' ') return { is: 'words', list };
  }
  return { is: 'data' };
}
