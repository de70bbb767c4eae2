import { own } from '../../common/json.ts';
import { didYouMean } from '../../common/text.ts';
import { type Formula, referencesOf } from '../analysis/walk.ts';
import { parseExpression } from '../expression/parse.ts';
import { type Name, type Node, operandsOf, type Reference } from '../expression/syntax.ts';
import type { Pipeline, Step } from '../plan.ts';
import { bareNames, type Knowledge, resolve, type Scope } from './scope.ts';
import type { Place, Unit } from './unit.ts';

/** A search for a similar name looks at every name, so their number is limited to keep the checks linear. */
const MAX_SUGGESTIONS = 300;
const NEARLY_A_REFERENCE = /(?<![\\$])\{ ?(\p{ID_Continue}+)(?:[ .[][^{}:\n]{0,60})?\}/gu;
const LOOPS = new Map([
  ['item', "the 'do' of a for_each or a fold"],
  ['acc', "the 'do' and 'until' of a fold or a repeat"],
]);

/** Checks what the expressions and templates of one pipeline read. */
export class Reads {
  private guesses = 0;
  private readonly outputs: Set<string | undefined>;

  constructor(
    private readonly unit: Unit,
    /** Whether some caller passes the pipeline a store of this name. */
    private readonly isPassed: (name: string) => boolean,
  ) {
    this.outputs = new Set(unit.steps.map((step) => step.output));
  }

  check(step: Step | Pipeline, formula: Formula, scope: Scope): void {
    const root = formula.isTemplate ? undefined : parseExpression(formula.source);
    const [certain, joined] = root ? [new Set(certainPaths(root)), new Set(joinedPaths(root))] : [];
    const at = ({ offset }: Name): Place => [step, formula.path, offset];
    if (formula.isTemplate) this.checkBraces(step, formula, scope);
    for (const reference of referencesOf(formula)) {
      const { known, root, fields } = resolve(reference, scope);
      if (!known) {
        const isCertain = scope.isCertain && (certain?.has(reference.offset) ?? true);
        this.reportUnset(root.name, reference, at(root), { ...scope, isCertain });
      } else if (known.isUnparsed && fields.length === 0 && joined?.has(reference.offset))
        this.unit.warn(
          at(reference),
          "This is the result of a shell step with no 'parse', so it keeps its final newline, or is a number if it looks like one. Give that step 'parse: text'.",
        );
      else this.checkFields(known, [...fields, ...reference.optional], at);
    }
  }

  /** Braces that are not a reference stay as text, which is right for a JSON example and wrong for `{doc}`. */
  private checkBraces(step: Step | Pipeline, formula: Formula, scope: Scope): void {
    const filled = new Set(referencesOf(formula).map(({ offset }) => offset - 1));
    for (const { 0: braces, 1: name = '', index } of formula.source.matchAll(NEARLY_A_REFERENCE)) {
      const isValue = name === 'ctx' || name === 'pipe' || scope.locals.get(name) || scope.stores.get(name);
      if (isValue && !filled.has(index))
        this.unit.warn(
          [step, formula.path, index],
          `${braces} stays as it is. A reference is a path alone, such as {ctx.a.b}, {pipe.a} or {item}.`,
        );
    }
  }

  private reportUnset(name: string, reference: Reference, place: Place, scope: Scope): void {
    const { unit } = this;
    const isBare = reference.name !== 'ctx';
    const loop = isBare ? LOOPS.get(name) : undefined;
    const names = isBare ? bareNames(scope) : scope.stores.names();
    const unseen = scope.whyUnseen?.(name);
    if (unseen) unit.error(place, unseen);
    else if (loop) {
      if (!(scope.isOpen && this.isPassed(name))) unit.error(place, `'${name}' exists only inside ${loop}.`);
    } else if (scope.isOpen) {
      const hint = name.length > 3 ? this.guess(name, names) : '';
      if (hint) unit.warn(place, `No earlier step sets '${name}', so it must be an input.${hint}`);
    } else {
      const source = scope.caller === undefined ? 'the input' : `the 'pass' in ${scope.caller}`;
      let message = `Neither an earlier step nor ${source} sets '${name}'.`;
      if (scope.locals.get(name)) message += ` Here it is not a store: write it without 'ctx.'.`;
      else if (this.outputs.has(name)) message += ' The step that sets it comes later, or is nested in another.';
      unit.report(scope.isCertain ? 'error' : 'warning', place, message, [name, names]);
    }
  }

  /** A result may have fields that its schema does not list, so a wrong one is never more than a warning. */
  private checkFields({ type }: Knowledge, fields: Name[], at: (name: Name) => Place): void {
    for (const field of fields) {
      if (!type || type.type === 'enum' || type.type === 'any') return;
      if (type.type !== 'object') {
        this.unit.warn(
          at(field),
          `By its schema this is ${type.type === 'integer' ? 'an' : 'a'} ${type.type}, which has no field '${field.name}'.`,
        );
        return;
      }
      const next = own(type.fields, field.name);
      const hint = next ? '' : this.guess(field.name, Object.keys(type.fields));
      if (hint) this.unit.warn(at(field), `The schema has no field '${field.name}'.${hint}`);
      type = next;
    }
  }

  private guess(name: string, names: Iterable<string>): string {
    return this.guesses++ < MAX_SUGGESTIONS ? didYouMean(name, names) : '';
  }
}

/** The offsets of the paths that are evaluated whatever the data. */
function certainPaths(node: Node): number[] {
  if (node.type === 'path') return [node.offset];
  const isLazy = node.type === 'and' || node.type === 'or' || node.type === 'get';
  return (isLazy ? operandsOf(node).slice(0, 1) : operandsOf(node)).flatMap(certainPaths);
}

/** The offsets of the paths that are added to a string literal. */
function joinedPaths(node: Node): number[] {
  const operands = operandsOf(node);
  const isText =
    node.type === 'arithmetic' && operands.some((o) => o.type === 'literal' && typeof o.value === 'string');
  return operands.flatMap((operand) => (isText && operand.type === 'path' ? [operand.offset] : joinedPaths(operand)));
}
