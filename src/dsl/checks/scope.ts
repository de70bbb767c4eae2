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

/** What a step can see, as far as can be told before the run. */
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
  /** Inside a graph: the mistake in reading a store that only nodes out of sight write. */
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
