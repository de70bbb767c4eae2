import { own } from '../../common/json.ts';
import { parseExpression } from '../expression/parse.ts';
import type { Name, Path } from '../expression/syntax.ts';
import { ANYTHING, type Knowledge, type Scope } from './scope.ts';

/** What is known of an expression's value. Only a lone path tells anything. */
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
