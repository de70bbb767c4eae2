import { parseExpression } from '../expression/parse.ts';
import type { Node } from '../expression/syntax.ts';
import { shapeOf } from './build.ts';
import { analyse, refusalOf, type Segment } from './quote.ts';
import { HOLE } from './scan.ts';

/** A place in the source of a command where a value cannot be text. */
interface Refusal {
  message: string;
  offset: number;
}

/** A part, and where it is in the source. The text of a value is not looked at. */
export type PlacedPart = Segment & { offset: number };

const MAX_VARIANTS = 32;

export const SCRIPT_WITH_VALUE =
  "A command that starts with #! must be literal, since Qanat can quote values only for sh. Pass the value in 'env' or on stdin, or remove the #! line.";

/**
 * The places in the `!expr` of a command that are refused whatever the data. It tries every alternative of an `or` but
 * not every combination of them, so `buildCommand` checks again.
 */
export function checkCommand(expression: string): Refusal[] {
  const refusals = variantsOf(parseExpression(expression)).flatMap(checkParts);
  return [...new Map(refusals.map((refusal) => [refusal.offset, refusal])).values()];
}

/** What `quoteCommand` would refuse in these parts, whatever the data. */
export function checkParts(parts: PlacedPart[]): Refusal[] {
  const nul = parts.find((part) => 'code' in part && part.code.includes(HOLE));
  if (nul) return [{ message: 'A command cannot hold a NUL character. Have printf write it.', offset: nul.offset }];
  const data = parts.filter((part) => 'data' in part);
  const [first] = parts;
  if (data[0] && first && 'code' in first && first.code.startsWith('#!'))
    return [{ message: SCRIPT_WITH_VALUE, offset: data[0].offset }];
  return analyse(parts).slots.flatMap((slot, index) => {
    const message = refusalOf(slot);
    return message ? { message, offset: (data[index] as PlacedPart).offset } : [];
  });
}

/** The commands that an expression can give, with its data left open. */
export function variantsOf(node: Node): PlacedPart[][] {
  const shape = shapeOf(node);
  switch (shape.is) {
    case 'code':
      return [[{ code: shape.code, offset: node.offset }]];
    case 'and':
      // An earlier operand is the result only if it is falsy, and then it is no command.
      return variantsOf(shape.operands.at(-1) as Node);
    case 'or':
      return shape.operands.flatMap(variantsOf).slice(0, MAX_VARIANTS);
    case 'sum': {
      // The operands take their first alternatives together, then their second: a quote opened on a condition is
      // usually closed on the same one.
      const operands = shape.operands.map(variantsOf);
      const length = operands.reduce((most, variants) => Math.max(most, variants.length), 0);
      return Array.from({ length }, (_, turn) =>
        operands.flatMap((variants) => variants[turn] ?? variants.at(-1) ?? []),
      );
    }
    default:
      return [[{ data: '', offset: node.offset }]];
  }
}
