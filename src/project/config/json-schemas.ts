import * as z from 'zod';
import { STEP_FORMS } from '../../dsl/steps/index.ts';
import { pipelineDocument } from '../../dsl/yaml/pipeline.ts';
import { field, schemaDocument } from '../../dsl/yaml/schemas.ts';
import { testFileSchema } from '../pipelines/test-file.ts';
import { configSchema } from './schema.ts';

/** The JSON Schemas for editors, by the name of their file in `schemas/`. */
export function jsonSchemas(): Record<string, object> {
  const steps = Object.entries(STEP_FORMS).map(([kind, form]) =>
    kind === 'steps' ? form.shape() : z.strictObject({ [kind]: form.shape() }),
  );
  const definitions = { step: convert(z.union(steps)), field: convert(field.shape()) };
  for (const definition of Object.values(definitions)) delete definition.$schema;
  const documents = convert(z.union([pipelineDocument.shape(), schemaDocument.shape()]));
  return {
    'pipeline.json': { title: 'A Qanat pipeline', ...documents, definitions },
    'qanat.json': { title: 'qanat.yaml', ...convert(configSchema) },
    'test.json': { title: 'Tests of a Qanat pipeline', ...convert(testFileSchema) },
  };
}

function convert(shape: z.ZodType) {
  return z.toJSONSchema(shape, { target: 'draft-7', io: 'input' });
}
