import { LIMITS } from '../../common/limits.ts';
import { computedArguments } from '../analysis/plan-facts.ts';
import { allSteps, topSteps } from '../analysis/walk.ts';
import { variablesRead } from '../command/variables.ts';
import { Findings } from '../load/findings.ts';
import { type Definition, type Includes, PLACE_OF_STEP, type Source } from '../load/source.ts';
import type { Pipeline, ShellStep } from '../plan.ts';
import { readDocuments } from './documents.ts';
import { about, compact, listOf, mapping, recordOf, required } from './forms.ts';
import { descend, offsetWithin, type YamlNode } from './node.ts';
import { Reader } from './reader.ts';
import { inputField } from './schemas.ts';
import { concurrency, step, stepList } from './step-form.ts';
import { computable, computedOf, duration, environment, flag, name, text } from './values.ts';

const keys = {
  pipeline: about(required(name, ''), 'The name by which it is run and called'),
  description: text,
  inputs: about(
    recordOf(required(inputField, { type: 'string', required: false })),
    'What a launch must give, and what it may',
  ),
  timeout: about(computable(duration), 'For the whole run'),
  env: about(environment, 'Variables of all its commands: each a literal, an !expr or a !secret'),
  concurrency,
  portable: about(flag, 'It keeps nothing in files, so any worker may run its steps'),
  strict: about(flag, 'Its commands run under bash -eo pipefail'),
  untrusted: about(flag, 'For its commands that do not say so themselves'),
  steps: stepList,
  finally: about(listOf(step, 1), 'Steps that run however the run ends, with error as a store'),
};

export const pipelineDocument = mapping(
  keys,
  new Map([
    ['input', "'input' is not supported. Did you mean 'inputs'?"],
    ['defaults', "'defaults' is not supported. Share keys between steps with a YAML anchor and a merge key."],
    ['refine', "'refine' is not supported. For a bounded loop, use a fold with 'until'."],
  ]),
);

/** Finds the name in a file that is too broken to parse, so that its callers are shown its mistakes. */
const NAME_LINE = /^pipeline: +["']?([^\s"'[{]+)/m;

/** Reads a YAML definition as far as it can be read. */
export function readYaml(source: Source, includes: Includes): Definition {
  const findings = new Findings(source);
  const unread = { source, diagnostics: findings.list, locate: PLACE_OF_STEP };
  const documents = readDocuments(findings, LIMITS.definitionBytes);
  if (!documents) return { ...unread, name: NAME_LINE.exec(source.text)?.[1] };

  const isPipeline = (node: YamlNode) => node.entries?.has('pipeline') || node.entries?.has('steps');
  const isSchema = (node: YamlNode) =>
    !isPipeline(node) && (node.entries?.has('schema') || node.entries?.has('fields'));
  const [main, ...further] = documents.filter(isPipeline);
  const unknown = documents.filter((node) => !isPipeline(node) && !isSchema(node));
  for (const { start } of unknown) findings.error(start, "A document must be a mapping with 'pipeline:' or 'schema:'.");
  for (const { start } of further) findings.error(start, 'A file holds one pipeline. Move this one to its own file.');
  if (!main && unknown.length === 0) findings.error(0, "This file has no pipeline. It needs 'pipeline:' and 'steps:'.");

  const reader = new Reader(findings, main?.entries?.get('strict')?.node.value === true, includes);
  reader.schemas.declare(documents.filter(isSchema));
  const body = main && pipelineDocument.read(main, reader, 'a pipeline');
  if (!body) return unread;

  const pipeline = compact<Pipeline>({
    name: body.pipeline,
    description: body.description ?? '',
    file: source.file,
    inputs: body.inputs,
    timeoutMs: body.timeout,
    computed: computedOf(keys, main, reader),
    concurrency: body.concurrency,
    portable: body.portable || undefined,
    untrustedCommands: body.untrusted,
    steps: body.steps,
    finally: body.finally,
  });
  reader.bodies.set(pipeline, main);
  if (body.env) shareEnv(body.env, pipeline);
  return {
    ...unread,
    name: pipeline.name || undefined,
    pipeline,
    locate: locator(reader.bodies, main, source),
  };
}

const EXEC_TOOL = /^(exec__)?sandboxed_exec$/;

/** Gives each command the pipeline's variables. A command that is less trusted than its pipeline gets no secret. */
function shareEnv(env: NonNullable<ShellStep['env']>, pipeline: Pipeline): void {
  const open = Object.fromEntries(Object.entries(env).filter(([, value]) => !('secret' in value)));
  for (const step of allSteps(topSteps(pipeline))) {
    if (step.kind !== 'shell' && !(step.kind === 'tool' && EXEC_TOOL.test(step.name))) continue;
    const runsData = step.kind === 'shell' ? variablesRead(step).runsData : computedArguments(step).includes('argv');
    const isLessTrusted = !pipeline.untrustedCommands && (step.untrusted || runsData);
    step.env = { ...(isLessTrusted ? open : env), ...step.env };
  }
}

function locator(bodies: Reader['bodies'], main: YamlNode, source: Source): Definition['locate'] {
  return (owner, path, within) => {
    let body = bodies.get(owner);
    if (!body) return PLACE_OF_STEP(owner, path);
    if (path[0] === 'env' && path[1] && !body.entries?.get('env')?.node.entries?.has(String(path[1]))) body = main;
    // The tool named shell has its command among its arguments.
    const { keyStart, node } = descend(
      body,
      path[0] === 'command' && body.entries?.has('args') ? ['args', ...path] : path,
    );
    if (within === 'key') return source.position(keyStart);
    if (node.included && within !== undefined) return { ...node.included.position(within), source: node.included };
    return source.position(within === undefined || !node.style ? node.start : offsetWithin(node, within, source.text));
  };
}
