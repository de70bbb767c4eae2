/** `validators:` in qanat.yaml: checks that the operator adds to DOT pipelines. */

import { type Position, QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { didYouMean } from '../../common/text.ts';
import { allSteps } from '../../dsl/analysis/walk.ts';
import { quoteCommand } from '../../dsl/command/quote.ts';
import type { DotStep, Validator } from '../../dsl/dot/plan.ts';
import type { Pipeline, Plan, ShellStep } from '../../dsl/plan.ts';
import type { Project } from '../project.ts';
import type { Config } from './schema.ts';

type Rule = Config['validators'][number];

/** With `IFS` empty, the unquoted pattern is matched against files but never split into words. */
const FILE_EXISTS = `IFS=; for f in $WANTED; do [ -f "$f" ] && [ $(($(command -p wc -c <"$f"))) -ge "$MIN_BYTES" ] && exit 0; done
printf 'No file of at least %s bytes matches %s\\n' "$MIN_BYTES" "$WANTED" >&2; exit 1`;

/** Adds the validators to the plan as steps, so that they are recorded with it and limited by the launcher's grants. */
export async function withValidators(plan: Plan, project: Project): Promise<Plan> {
  const pipelines = Object.entries(plan.pipelines);
  if (!pipelines.some(([, { steps }]) => steps[0]?.kind === 'dot')) return plan;
  const { validators } = (await project.settings()).config;
  return {
    ...plan,
    pipelines: Object.fromEntries(pipelines.map(([name, each]) => [name, addValidators(each, validators)])),
  };
}

/** Definitions are cached, so this copies. */
function addValidators(pipeline: Pipeline, all: Rule[]): Pipeline {
  const [step] = pipeline.steps;
  const rules = all.filter((rule) => rule.pipeline === undefined || rule.pipeline === pipeline.name);
  if (step?.kind !== 'dot' || rules.length === 0) return pipeline;

  const names = allSteps([step]).flatMap((each) => (each.kind === 'node' ? each.name : []));
  const unknown = rules.find(
    (rule) => rule.pipeline !== undefined && rule.node !== undefined && !names.includes(rule.node),
  );
  if (unknown?.node !== undefined) {
    const problem = `The validator '${unknown.id}' in qanat.yaml names the node '${unknown.node}', which ${pipeline.file} does not have.`;
    throw new QanatError('setup', problem + didYouMean(unknown.node, names));
  }
  const of = (node: string | undefined, at: Position) => {
    const found = rules.filter((rule) => rule.node === node);
    return found.length > 0 ? found.map((rule) => validatorOf(rule, at)) : undefined;
  };
  const copy: DotStep = JSON.parse(JSON.stringify(step));
  for (const node of allSteps([copy])) if (node.kind === 'node') node.validators = of(node.name, node.at);
  return { ...pipeline, steps: [{ ...copy, validators: of(undefined, step.at) }] };
}

function validatorOf(rule: Rule, at: Position): Validator {
  const { id, required, untrusted } = rule;
  const timeoutMs = rule.timeout * 1000;
  const literals = (values: object) =>
    Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value: value as Json }]));
  const shell = (script: string, env: object): ShellStep => {
    const stdin = { expr: 'pipe' };
    return {
      kind: 'shell',
      at,
      command: { value: script },
      env: literals(env),
      stdin,
      parse: 'text',
      timeoutMs,
      untrusted,
    };
  };
  switch (rule.kind) {
    case 'tool_call':
      return {
        id,
        required,
        check: { kind: 'tool', at, name: rule.tool, args: literals(rule.args), timeoutMs, untrusted },
      };
    case 'file_exists':
      // It runs no file of the project.
      return {
        id,
        required,
        check: {
          ...shell(FILE_EXISTS, { WANTED: rule.path, MIN_BYTES: rule.min_bytes }),
          untrusted: untrusted ?? false,
        },
      };
    case 'command': {
      const { script, variables } = quoteCommand([
        { code: rule.cmd },
        ...rule.args.flatMap((data) => [{ code: ' ' }, { data }]),
      ]);
      return { id, required, check: shell(script, variables) };
    }
  }
}
