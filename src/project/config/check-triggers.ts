import { join, resolve } from 'node:path';
import { type Diagnostic, QanatError } from '../../common/errors.ts';
import { own } from '../../common/json.ts';
import { didYouMean } from '../../common/text.ts';
import { refuseErrors } from '../../dsl/load/findings.ts';
import { ON_SETTLE_KEYWORDS } from '../../protocol/triggers.ts';
import { CONFIG_FILE } from '../file-names.ts';
import { statOf } from '../pipelines/folder.ts';
import { planRequest } from '../pipelines/plan-request.ts';
import { definitionNamed, registryOf } from '../pipelines/registry.ts';
import { validatePipelines } from '../pipelines/validate.ts';
import type { Project } from '../project.ts';
import type { Settings } from '../settings.ts';
import type { TriggerEntry } from './triggers.ts';

const KNOWN_PAYLOADS: Partial<Record<TriggerEntry['kind'], TriggerEntry['input']>> = {
  schedule: [],
  watch: [['path', { expr: 'ctx.path' }]],
};

/** Throws `setup` if an enabled trigger can never work. */
export async function checkTriggers(project: Project): Promise<void> {
  const { config, env } = await project.settings();
  refuseErrors(await triggerProblems(project, config, env), 'setup');
}

/** Why enabled triggers can never work. Without `env`, their secrets are not checked. */
export async function triggerProblems(
  project: Project,
  config: Settings['config'],
  env?: Settings['env'],
): Promise<Diagnostic[]> {
  const problems: Diagnostic[] = [];
  for (const trigger of config.triggers.filter(({ enabled }) => enabled)) {
    const { name, at, secret_env, watch, as = 'default' } = trigger;
    const fail = (why: string) =>
      problems.push({ severity: 'error', file: CONFIG_FILE, ...at, message: `Trigger '${name}' cannot work. ${why}` });
    if (env && secret_env && !own(env, secret_env))
      fail(`Its secret ${secret_env} is not set. Set it in the environment or in ${config.env_file}.`);
    if (watch !== undefined && statOf(resolve(project.root, watch))?.isDirectory())
      fail(`${watch} is a folder. Give a pattern of files, such as ${join(watch, '*')}.`);
    if (as !== 'default' && !own(config.identities, as))
      fail(`There is no identity '${as}'.${didYouMean(as, Object.keys(config.identities))}`);
    if (trigger.emit !== undefined) continue;
    await checkPipelines(project, trigger).catch((error) => {
      if (!(error instanceof QanatError)) throw error;
      fail(error.message);
    });
  }
  return problems;
}

async function checkPipelines(project: Project, { kind, pipeline, input, on_settle }: TriggerEntry): Promise<void> {
  const registry = registryOf(project);
  const definition = definitionNamed(pipeline, registry);
  if (on_settle !== undefined && !ON_SETTLE_KEYWORDS.includes(on_settle)) definitionNamed(on_settle, registry);

  // Without a mapping, only the payload of each webhook or event can tell what the input is.
  const mapping = input ?? KNOWN_PAYLOADS[kind];
  for (const [name, field] of Object.entries(definition.pipeline?.inputs ?? {}))
    if (mapping && field.required !== false && field.default === undefined && !mapping.some(([key]) => key === name))
      throw new QanatError('invalid', `${pipeline} needs the input '${name}'. Give it under the trigger's input.`);

  const literals = mapping?.flatMap(([name, argument]) => ('value' in argument ? [[name, argument.value]] : []));
  if (literals && literals.length === mapping?.length)
    await planRequest(project, { pipeline, input: Object.fromEntries(literals) });
  else refuseErrors((await validatePipelines(project, [pipeline])).diagnostics);
}
