import { z } from 'zod';
import { ERROR_KINDS, QanatError } from '../../common/errors.ts';
import { isMap } from '../../common/json.ts';
import { namesAnyStep } from '../../dsl/analysis/step-names.ts';
import type { Plan } from '../../dsl/plan.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';

const name = z.string().min(1);
const map = z.custom(isMap, 'expected a JSON object');
const texts = map.refine(
  (given) => Object.values(given as object).every((text) => typeof text === 'string'),
  'expected texts',
);
const pattern = z.union([z.object({ step: name }), z.object({ tool: name })]);
const standIn = z.union([
  z.object({ result: z.custom((value) => value !== undefined) }),
  z.object({ error: z.object({ kind: z.enum(ERROR_KINDS), message: z.string() }) }),
]);
const calls = z.object({ calls: z.array(standIn).min(1) });

const orderSchema = z
  .strictObject({
    pipeline: name,
    definition: z.string(),
    file: name,
    files: texts,
    // Go and Python send an absent map as null.
    input: map.nullable(),
    input_text: texts,
    identity: name,
    origin: z.literal('mcp'),
    on_settle: name,
    trigger: z.looseObject({ kind: name }),
    ticket: z.strictObject({ run: name, queue: name, limit: z.int().min(1), at: z.number() }),
    reuse: z.strictObject({ run: name, from: name.optional() }),
    stubs: z.array(pattern.and(z.object({ if: name.optional() })).and(standIn.or(calls))),
    real: z.array(pattern),
  } satisfies Record<keyof RunRequest, z.ZodType>)
  .partial()
  .refine(({ pipeline, definition }) => (pipeline === undefined) !== (definition === undefined), {
    error: 'expected either "pipeline" or "definition"',
  });

/** Any client in any language may have written it. */
export function checkRequest(given: unknown): RunRequest {
  const order = isUnsigned(given) ? given.$foreign : given;
  const { error } = orderSchema.safeParse(order);
  if (error !== undefined) {
    const problems = error.issues.map(({ path, message }) =>
      path.length > 0 ? `${path.join('.')}: ${message}` : message,
    );
    const form = 'runPipeline takes {"pipeline": NAME, "input": {...}} or {"definition": TEXT, "input": {...}}';
    throw new QanatError('invalid', `The order is not valid (${problems.slice(0, 5).join('; ')}). ${form}.`);
  }
  if (isUnsigned(given) && Object.keys(order as RunRequest).some((key) => key !== 'pipeline' && key !== 'input')) {
    const rule = 'Other clients may give "pipeline" and "input", and nothing else.';
    throw new QanatError(
      'denied',
      `The embedded server takes definitions and options only from the project's owner. ${rule}`,
    );
  }
  return { ...(order as RunRequest), input: (order as RunRequest).input ?? undefined };
}

/** A `--from` or `--set` that names no step would quietly change nothing. */
export function checkStepNames({ reuse, stubs = [], real = [] }: RunRequest, plan: Plan): void {
  const patterns = [
    reuse?.from,
    ...[...stubs, ...real].map((pattern) => ('step' in pattern ? pattern.step : undefined)),
  ];
  const stray = patterns.find((pattern) => pattern !== undefined && !namesAnyStep(pattern, plan));
  if (stray === undefined) return;
  const rule = "Name a step by its path, such as steps[2].do[17], by its output, or by its node's name.";
  throw new QanatError('invalid', `The pipeline has no step "${stray}". ${rule}`);
}
