import { QanatError } from '../dsl/errors.ts';
import type { Json } from '../dsl/json.ts';
import type { Schema } from '../dsl/plan.ts';
import { schemaProblems } from '../dsl/schema.ts';

/** Throws unless a result has the step's schema. */
export function checkConforms(schema: Schema, result: Json): void {
  const problems = schemaProblems(schema.fields, result);
  if (problems.length > 0)
    throw new QanatError('schema', `The result does not match the schema ${schema.name}: ${problems.join('; ')}`);
}
