import { own } from '../../common/json.ts';
import { parseExpression } from '../expression/parse.ts';
import type { Name, Path } from '../expression/syntax.ts';
import type { FieldType } from '../plan.ts';

/** What is known of a value before the run. */
export interface Knowledge {
  type?: FieldType;
  /** It is a command's stdout under `parse: auto`: JSON of any type, or else text with its final newline. */
  isUnparsed?: true;
  isEmptyList?: true;
}

export const ANYTHING: Knowledge = {};

/** Names that may be set, on top of those further out. */
export class Bindings {
  private readonly inner = new Map<string, Knowledge>();

  constructor(
    entries: Iterable<[string, Knowledge]> = [],
    private readonly outer?: Pick<Bindings, 'get' | 'names'>,
  ) {
    for (const [name, known] of entries) this.set(name, known);
  }

  get(name: string): Knowledge | undefined {
    return this.inner.get(name) ?? this.outer?.get(name);
  }

  set(name: string, known: Knowledge): void {
    this.inner.set(name, known);
  }

  *names(): Iterable<string> {
    yield* this.inner.keys();
    yield* this.outer?.names() ?? [];
  }
}

/** What a step can see, as far as is known before the run. */
export interface Scope {
  stores: Bindings;
  /** `item`, `acc`, `dropped` and the names of branches: read bare, and not through `ctx`. */
  locals: Bindings;
  pipe: Knowledge;
  /** The input is not known, so any name may be a store. */
  isOpen: boolean;
  /** The run cannot succeed without evaluating this step. */
  isCertain: boolean;
  /** The pipeline that called this one. */
  caller?: string;
  /** Inside a graph: the message for a store that is written only by nodes that this one does not need. */
  whyUnseen?(name: string): string | undefined;
}

/** A scope whose writes stay inside it. */
export function inside(scope: Scope, locals: [string, Knowledge][] = [], isCertain = true): Scope {
  return {
    ...scope,
    stores: new Bindings([], scope.stores),
    locals: new Bindings(locals, scope.locals),
    isCertain: scope.isCertain && isCertain,
  };
}

/** What is known of an expression's value. Something is known only if the expression is one path. */
export function knowledgeOf(expression: string, scope: Scope): Knowledge {
  const node = parseExpression(expression);
  if (node.type === 'list' && node.operands.length === 0) return { isEmptyList: true };
  if (node.type !== 'path') return ANYTHING;
  const { known = ANYTHING, fields } = resolve(node, scope);
  return fields.reduce<Knowledge>(
    ({ type }, { name }) => ({ type: type?.type === 'object' ? own(type.fields, name) : undefined }),
    known,
  );
}

/** Splits a path into the name that is looked up and the fields below it. `known` is absent if nothing sets it. */
export function resolve(path: Path, scope: Scope): { known?: Knowledge; root: Name; fields: Name[] } {
  const { name, fields } = path;
  if (name === 'ctx' && fields[0])
    return { known: scope.stores.get(fields[0].name), root: fields[0], fields: fields.slice(1) };
  if (name === 'ctx' || name === 'pipe') return { known: name === 'pipe' ? scope.pipe : ANYTHING, root: path, fields };
  const known = scope.locals.get(name) ?? scope.stores.get(name) ?? (name === 'run' ? ANYTHING : undefined);
  return { known, root: path, fields };
}

export function* bareNames({ locals, stores }: Scope): Iterable<string> {
  yield* ['ctx', 'pipe', 'true', 'false', 'null'];
  yield* locals.names();
  yield* stores.names();
}
