/** The shape of a `*.test.yaml` file. */
import { z } from 'zod';
import { parseDuration } from '../../common/duration.ts';
import { ERROR_KINDS } from '../../common/errors.ts';
import { isMap, type Json, type JsonMap } from '../../common/json.ts';

const name = z.string().min(1);
const json = z.unknown() as z.ZodType<Json>;
// z.record would drop a key named __proto__.
const map = z.unknown().refine(isMap, 'must be a mapping').meta({ type: 'object' }) as z.ZodType<JsonMap>;
const kind = z.enum(ERROR_KINDS).exclude(['cancelled']);

/** Exactly one of these keys. */
const oneOf = (...keys: string[]) =>
  z.refine<object>((given) => keys.filter((key) => key in given).length === 1, `give one of ${keys.join(', ')}`);

const pattern = {
  step: name.optional().describe("A step's output, a node's name, or a path such as steps[1].do[*]"),
  tool: name
    .optional()
    .describe('The name of a tool, or a kind such as shell, agent, ask or wait for every step of that kind'),
};
const outcome = {
  result: json.optional().describe("The step's result"),
  error: z.strictObject({ kind, message: z.string().default('The stub failed.') }).optional(),
};

const stub = z
  .strictObject({
    ...pattern,
    if: name.optional().describe('An expression over what the step sees, such as item.id == 3'),
    ...outcome,
    results: z.array(json).min(1).optional().describe('For successive calls or items. The last one repeats'),
    calls: z
      .array(z.strictObject(outcome).check(oneOf('result', 'error')))
      .min(1)
      .optional()
      .describe('As results, but each is a result or an error'),
  })
  .check(oneOf('step', 'tool'), oneOf('result', 'error', 'results', 'calls'));

const input = map.optional().describe('Some of what the step got: its own keys as resolved, pipe and item');
const stepRun = <Shape extends z.ZodRawShape>(more: Shape) =>
  z.union([name, z.strictObject({ ...pattern, input, ...more }).check(oneOf('step', 'tool'))]);

const expectation = z
  .strictObject({
    output: json.optional().describe("The run's whole result"),
    stores: map.optional().describe('Some of the named stores, each in full'),
    that: z.array(name).optional().describe('Expressions that must be true, over the stores and the result as pipe'),
    ran: z
      .array(stepRun({ times: z.int().min(1).optional() }))
      .optional()
      .describe('Steps that began, in this order'),
    not_ran: z.array(stepRun({})).optional().describe('Steps that did not begin'),
    error: z
      .strictObject({
        kind: kind.optional(),
        step: name.optional().describe('Its path'),
        message: name.optional().describe('A part of it'),
      })
      .optional(),
  })
  .refine(({ error, stores, that }) => !(error && (stores || that)), 'a run that fails has no stores to check');

const setting = {
  input: map.optional(),
  stubs: z.array(stub).default([]),
  real: z.array(z.strictObject(pattern).check(oneOf('step', 'tool'))).default([]),
  as: name.optional().describe("The launcher's identity"),
  trigger: z
    .strictObject({
      kind: z.enum(['manual', 'schedule', 'webhook', 'watch', 'event', 'run']),
      name: name.optional(),
      scheduled_at: name.optional(),
      event: name.optional(),
    })
    .optional()
    .describe('What the pipeline sees as run.trigger'),
  timeout: z
    .union([z.string(), z.number()])
    .refine((given) => Boolean(parseDuration(given)), 'must be a duration, such as 90s or 5m')
    .optional(),
};

export const testFileSchema = z.strictObject({
  pipeline: name.optional().describe('A registered name, or a path from this file. By default x.yaml for x.test.yaml'),
  ...setting,
  tests: z.array(z.strictObject({ name, ...setting, expect: expectation.default({}) })).min(1),
});

export type TestFile = z.infer<typeof testFileSchema>;
export type WrittenStub = z.infer<typeof stub>;
export type Expectation = z.infer<typeof expectation>;
