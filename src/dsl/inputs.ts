import { type Json, type JsonMap, own, setOwn } from '../common/json.ts';
import { parseJson } from '../common/parse-json.ts';
import { withoutAbsent } from './absence.ts';
import type { Unit } from './checks/unit.ts';
import { toText } from './expression/values.ts';
import type { InputField } from './plan.ts';
import { schemaProblems } from './schema.ts';
import { readData } from './yaml/documents.ts';

/**
 * The stores that a launch starts with: `given`, then `typed` (text from a command line), then the defaults. What is
 * wrong is reported at its declaration, and is still in the result, so that reading it is not reported again.
 */
export function resolveInput(unit: Unit, given: JsonMap, typed?: Record<string, string>): JsonMap {
  const { pipeline } = unit;
  const { inputs } = pipeline;
  const read = { ...given };
  for (const [name, text] of Object.entries(typed ?? {})) {
    const field = inputs && own(inputs, name);
    setOwn(read, name, field ? fromText(text, field) : text);
    // A payload may hold more than is declared, but an unknown name that a person typed is a mistake.
    if (inputs && !field)
      unit.error([pipeline, ['inputs'], 'key'], `There is no input '${name}'.`, [name, Object.keys(inputs)]);
  }
  const input = withoutAbsent(inputs ?? {}, read);
  for (const [name, field] of Object.entries(inputs ?? {})) {
    const fail = (message: string) => unit.error([pipeline, ['inputs', name], 'key'], message);
    if (Object.hasOwn(input, name))
      for (const problem of schemaProblems({ [name]: field }, input)) fail(`The input is wrong at ${problem}.`);
    else if (field.default !== undefined) setOwn(input, name, field.default);
    else if (field.required !== false) {
      fail(`The input '${name}' is missing. Give it ${typed ? `with -i ${name}=…` : "in the launch's 'input'."}`);
      setOwn(input, name, null);
    }
  }
  return input;
}

/** Text that does not fit the type stays as it is, for the check of the type to report. */
export function fromText(text: string, field: InputField): Json {
  if (field.type === 'string') return text;
  if (field.nullable && text.trim() === 'null') return null;
  if (field.type === 'enum') return field.values.find((value) => toText(value) === text.trim()) ?? text;
  try {
    // Much plain text is also YAML, with another meaning.
    return field.type === 'any' ? parseJson(text) : (readData(text, 'input') ?? text);
  } catch {
    return text;
  }
}
