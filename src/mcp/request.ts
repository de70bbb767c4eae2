import { catalogFor, type GateOptions, grantRefusals } from '../activities/admission/check-tools.ts';
import { checkTrust } from '../activities/admission/check-trust.ts';
import { Toolbox } from '../activities/tools/toolbox.ts';
import { type Diagnostic, QanatError } from '../common/errors.ts';
import type { JsonMap } from '../common/json.ts';
import { isError, refuseErrors } from '../dsl/load/findings.ts';
import type { Plan } from '../dsl/plan.ts';
import { type Planned, type PlanOptions, planRequest } from '../project/pipelines/plan-request.ts';
import type { RunRequest } from '../protocol/request.ts';
import type { Caller } from './caller.ts';

/** The only parts of a request that a caller may choose. */
export interface LaunchArguments {
  name?: string;
  definition?: string;
  input?: object;
}

/** Every request is made here, field by field, so that no argument can become a file, an identity or a stub. */
export function requestFor(
  { identity, allowWrites }: Caller,
  { name, definition, input }: LaunchArguments,
): RunRequest {
  if ((name === undefined) === (definition === undefined))
    throw new QanatError('invalid', "Give exactly one of 'name' (a registered pipeline) and 'definition' (a text).");
  const allow_writes = allowWrites || undefined;
  return { pipeline: name, definition, input: input as JsonMap | undefined, identity, origin: 'mcp', allow_writes };
}

/**
 * Applies the checks of admission here, where a refusal starts nothing and can report every mistake at once. The worker
 * applies them again. Throws `invalid`, or `denied` if rights are all that is missing.
 */
export async function checkRequest(
  { project, identity }: Caller,
  request: RunRequest,
  options: GateOptions & PlanOptions,
): Promise<Planned> {
  const settings = await project.settings();
  const toolbox = new Toolbox({ root: project.root });
  const refusalsOf = (plan: Plan) => grantRefusals(plan, identity, settings, toolbox);
  let draft: Plan | undefined;
  const catalog = async (plan: Plan) => {
    draft = plan;
    const known = await catalogFor(plan, settings, toolbox, options);
    return {
      ...known,
      isUnchecked: (tool: string) => settings.config.worker_tools.includes(tool) || known.isUnchecked(tool),
    };
  };
  try {
    const planned = await planRequest(project, request, catalog, options).catch((error) => {
      const mistakes = error instanceof QanatError && error.details.diagnostics;
      if (!mistakes || !draft) throw error;
      const failed = new Set(mistakes.filter(isError).map(lineOf));
      refuseErrors([...mistakes, ...refusalsOf(draft).filter((refusal) => !failed.has(lineOf(refusal)))]);
      throw error;
    });
    refuseErrors([...refusalsOf(planned.plan), ...planned.warnings], 'denied');
    // Only a server can say which of its tools write, so a launch leaves this check to the worker.
    if (!options.offline) await checkTrust(planned, { root: project.root, launcher: identity, settings, toolbox });
    return planned;
  } finally {
    await toolbox.close();
  }
}

const lineOf = ({ file, line }: Diagnostic) => `${file}:${line}`;
