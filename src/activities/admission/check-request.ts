/** The checks of admission for a request's shape, the steps that it names, and the models that its plan needs. */
import { z } from 'zod';
import { ERROR_KINDS, QanatError } from '../../common/errors.ts';
import { isMap, own } from '../../common/json.ts';
import { didYouMean } from '../../common/text.ts';
import { isPortable, walkPlan } from '../../dsl/analysis/plan-facts.ts';
import { isCleanUp, namesAnyStep } from '../../dsl/analysis/step-names.ts';
import type { Plan, Step } from '../../dsl/plan.ts';
import type { Settings } from '../../project/settings.ts';
import type { RunContext } from '../../protocol/effects.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { isUnsigned } from '../../protocol/unsigned.ts';
import { factsOf, requirePrice } from '../model/prices.ts';
import { type ModelChoice, mayBeCoder, resolveChain } from '../model/resolve.ts';
import { sitesOf } from '../reuse/sites.ts';

const name = z.string().min(1);
const map = z.custom(isMap, 'expected a JSON object');
const texts = map.refine(
  (given) => Object.values(given as object).every((text) => typeof text === 'string'),
  'expected texts',
);
const pattern = z.union([z.object({ step: name }), z.object({ tool: name })]);
const stubResult = z.union([
  z.object({ result: z.custom((value) => value !== undefined) }),
  z.object({ error: z.object({ kind: z.enum(ERROR_KINDS), message: z.string() }) }),
]);
const calls = z.object({ calls: z.array(stubResult).min(1) });

const requestSchema = z
  .strictObject({
    caller: z.strictObject({
      pipe: z.unknown(),
      workspace: name.optional(),
      afterWrite: name.optional(),
      locks: z.array(z.object({ id: name, name })).optional(),
    }),
    pipeline: name,
    definition: z.string(),
    file: name,
    files: texts,
    includes: texts,
    // Go and Python send an absent map as null.
    input: map.nullable(),
    input_text: texts,
    input_files: texts,
    identity: name,
    origin: z.literal('mcp'),
    allow_writes: z.boolean(),
    no_cache: z.boolean(),
    on_settle: name,
    workspace: name,
    terminal: z.strictObject({ names: z.array(z.string()), id: name.optional(), differs: z.array(name).optional() }),
    trigger: z.looseObject({ kind: name }),
    ticket: z.strictObject({ run: name, queue: name, limit: z.int().min(1), at: z.number(), trigger: name.optional() }),
    reuse: z.strictObject({ run: name, from: name.optional(), keep: z.array(name).optional() }),
    stubs: z.array(pattern.and(z.object({ if: name.optional() })).and(stubResult.or(calls))),
    real: z.array(pattern),
    observe: z.array(pattern.and(z.object({ keys: z.array(z.string()) }))),
    nonce: name,
    model: name,
    max_cost_usd: z.number().positive(),
    sample: z.int().min(1),
  } satisfies Record<keyof RunRequest, z.ZodType>)
  .partial()
  .refine(({ pipeline, definition }) => (pipeline === undefined) !== (definition === undefined), {
    error: 'expected either "pipeline" or "definition"',
  });

/** A client in any language may have written it, so its shape is not known yet. */
export function checkRequest(given: unknown): RunRequest {
  const request = isUnsigned(given) ? given.$foreign : given;
  const { error } = requestSchema.safeParse(request);
  if (error !== undefined) {
    const problems = error.issues.map(({ path, message }) =>
      path.length > 0 ? `${path.join('.')}: ${message}` : message,
    );
    const form = 'runPipeline takes {"pipeline": NAME, "input": {...}} or {"definition": TEXT, "input": {...}}';
    throw new QanatError('invalid', `The request is not valid (${problems.slice(0, 5).join('; ')}). ${form}.`);
  }
  if (isUnsigned(given) && Object.keys(request as RunRequest).some((key) => key !== 'pipeline' && key !== 'input')) {
    const rule = 'Other clients may give "pipeline" and "input", and nothing else.';
    throw new QanatError(
      'denied',
      `The embedded server takes definitions and options only from the project's owner. ${rule}`,
    );
  }
  return { ...(request as RunRequest), input: (request as RunRequest).input ?? undefined };
}

/** A `--from`, `--keep` or `--set` that names no step would quietly change nothing. */
export function checkStepNames({ reuse, stubs = [], real = [] }: RunRequest, plan: Plan): void {
  const patterns = [
    reuse?.from,
    ...(reuse?.keep ?? []).filter((step) => step !== 'all'),
    ...[...stubs, ...real].map((pattern) => ('step' in pattern ? pattern.step : undefined)),
  ];
  const unknown = patterns.find((pattern) => pattern !== undefined && !namesAnyStep(pattern, plan));
  if (unknown === undefined) return;
  const rule = "Name a step by its path, such as steps[2].do[17], by its output, by its node's name or by its label.";
  throw new QanatError('invalid', `The pipeline has no step "${unknown}". ${rule}`);
}

/** An option that cannot apply must not be passed over: a sample would then be the whole run. */
export function checkRunOptions({ model, sample }: RunRequest, plan: Plan, { config }: Settings): void {
  if (model !== undefined && !own(config.models, model)) {
    const names = Object.keys(config.models);
    const known = names.length > 0 ? `It has ${names.join(', ')}.` : 'Add one under `models:`.';
    throw new QanatError('invalid', `qanat.yaml has no model '${model}'.${didYouMean(model, names)} ${known}`);
  }
  if (
    sample === undefined ||
    sitesOf(plan).some(({ step, pattern }) => step.kind === 'for_each' && !isCleanUp(pattern))
  )
    return;
  throw new QanatError('invalid', `A sample runs the first items of a for_each, and ${plan.entry} has none to sample.`);
}

async function checkChoice(choice: ModelChoice, settings: Settings, caps: RunContext['caps']): Promise<void> {
  const chain = resolveChain(choice, settings);
  if (caps.costUsd !== undefined) for (const model of chain) requirePrice(model, await factsOf(model));
}

/** Throws `setup`, at the first step concerned, unless every model that the plan may call can be called. */
export async function checkModels(
  plan: Plan,
  launch: { root: string; launcher: string; settings: Settings },
  caps: RunContext['caps'],
): Promise<void> {
  const { launcher, settings } = launch;
  const implicit = new Set<Step>();
  for (const { step, pipeline } of walkPlan(plan)) {
    // A DOT node that is only named in an edge is an agent by default. It needs a model once it is reached.
    const agent = step.kind === 'node' && 'brief' in step.work ? step.work.brief.agent : undefined;
    if (agent?.prompt === '' && agent.model === undefined) implicit.add(agent);
    if (step.kind === 'agent' && step.conversation !== undefined && isPortable(plan)) {
      const message = "A portable pipeline cannot use `conversation`, which stays in one workspace. Remove 'portable'.";
      throw new QanatError('invalid', message, { file: pipeline.file, line: step.at.line });
    }
    if (step.kind !== 'agent') continue;
    try {
      if (mayBeCoder(step, launcher, settings))
        await (await import('../coding/check.ts')).checkCodingStep(step, pipeline, launch, caps.costUsd !== undefined);
      else if (!implicit.has(step) && !step.computed?.model)
        await checkChoice({ identity: step.identity ?? launcher, model: step.model }, settings, caps);
    } catch (error) {
      if (!(error instanceof QanatError)) throw error;
      throw QanatError.from({ ...error.fault, file: pipeline.file, line: step.at.line });
    }
  }
}
