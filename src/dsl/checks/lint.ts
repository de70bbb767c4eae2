import { isMap, type Json } from '../../common/json.ts';
import { argumentsOf } from '../analysis/walk.ts';
import { parseExpression } from '../expression/parse.ts';
import type { Node } from '../expression/syntax.ts';
import type { ShellStep, Step } from '../plan.ts';
import type { Unit } from './unit.ts';

/** `${pipe}` is a shell variable, and does not match. */
const REFERENCE = /(?<![$\\])\{(?:ctx(?:\.[\p{ID_Continue}.]+)|(?:pipe|item|acc)(?:\.[\p{ID_Continue}.]+)?)\}/u;
const BARE_PATH = /^(?:ctx|pipe|item|acc)\.[\p{ID_Continue}.]+$/u;
const JOINED_PATH =
  /['"] ?\+ ?(?:ctx\.|(?:pipe|item|acc)\b|(?:str|join|get)\()|^(?:ctx\.[\w.]+|item|pipe) ?\+|^'[^']*' \+ /;
const QUOTED = /'[^']*'|"[^"]*"/g;
/** The third group is the rest of the line that opens it. */
const HERE_DOCUMENT = /(?<!<)<<-?[ \t]*\\?(['"]?)(\w+)\1(.*)[\s\S]*?(?:^\t*\2$|(?![\s\S]))/gm;

/** Warns about text that is valid but is usually a mistake. */
export function lintStep(step: Step, unit: Unit): void {
  for (const part of argumentsOf(step)) {
    if (!('value' in part) || part.path[0] === 'items') continue;
    const { value, path } = part;
    const found = referenceIn(value);
    if (found) {
      const message = `${found[0]} stays as it is: only a prompt fills in references. To use the value, write an !expr.`;
      unit.warn([step, path, found.index], message);
    } else if (
      typeof value === 'string' &&
      (BARE_PATH.test(value) || (path[0] === 'command' && JOINED_PATH.test(value)))
    )
      unit.warn(
        [step, path],
        'This looks like an expression, but without the tag !expr before it, it is literal text.',
      );
  }
}

export function suggestStrict(step: Step, unit: Unit): void {
  if (step.kind === 'shell' && hidesFailures(step))
    unit.warn(
      [step, ['command']],
      "Only the last program of this command decides its exit code. With 'strict: true', the command fails if any program in it fails.",
    );
}

function referenceIn(value: Json): RegExpExecArray | undefined {
  if (typeof value === 'string') return REFERENCE.exec(value) ?? undefined;
  const children = isMap(value) ? Object.values(value) : Array.isArray(value) ? value : [];
  return children.map(referenceIn).find(Boolean);
}

function hidesFailures({ command, strict }: ShellStep): boolean {
  if (strict) return false;
  const script = 'value' in command ? command.value : codeOf(command.expr);
  if (/^#!(?!.*\b(ba|da|z|k)?sh\b)/.test(script)) return false;
  const bare = script
    .replace(HERE_DOCUMENT, '$3')
    .replace(QUOTED, "''")
    .replace(/^[ \t]*#.*|\\\n|(&&|\|\|)\s*/gm, '');
  return !/\bset -[a-z]*e/.test(bare) && /[|\n]/.test(bare.trim());
}

/** The string literals of an expression are its code. */
function codeOf(expression: string): string {
  const literals = (node: Node): string =>
    node.type === 'literal'
      ? String(node.value)
      : node.type === 'arithmetic'
        ? node.operands.map(literals).join('')
        : '_';
  return literals(parseExpression(expression));
}
