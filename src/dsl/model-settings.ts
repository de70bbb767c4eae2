/** The settings that a model in qanat.yaml and an agent step both take. The step's wins. */
import * as z from 'zod';
import type { JsonMap } from '../common/json.ts';

/** Qanat sets these fields of a request itself. Its prices and caps would not hold with other values. */
const OWN_FIELDS = ['model', 'stream', 'max_tokens', 'max_output_tokens'];

export const MODEL_SETTINGS = {
  temperature: z.number().min(0).max(2).describe('Lower gives more even answers'),
  reasoning: z.enum(['off', 'low', 'medium', 'high']).describe('How much the model thinks before it answers'),
  max_output_tokens: z.int().min(1).describe('The maximum length of a reply, with its reasoning'),
  provider_options: (z.record(z.string(), z.unknown()) as z.ZodType<JsonMap>)
    .refine(
      (options) => OWN_FIELDS.every((field) => (options[field] ?? null) === null),
      `cannot set ${OWN_FIELDS.join(', ')}`,
    )
    .describe("Fields for the body of each request, as the provider's API names them"),
};
