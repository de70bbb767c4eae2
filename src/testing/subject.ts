/** Loads the pipeline that a test file tests. */
import { existsSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { catalogForTest } from '../activities/admission/check-tools.ts';
import { Toolbox } from '../activities/tools/toolbox.ts';
import { QanatError } from '../common/errors.ts';
import { walkPlan } from '../dsl/analysis/plan-facts.ts';
import { checkProgram } from '../dsl/checks/index.ts';
import { kindOf } from '../dsl/kinds.ts';
import { refuseErrors } from '../dsl/load/findings.ts';
import type { Plan } from '../dsl/plan.ts';
import { withValidators } from '../project/config/validators.ts';
import { isFile, TEST_FILE } from '../project/file-names.ts';
import { linkRequest, requestForFile } from '../project/pipelines/plan-request.ts';
import { registryOf } from '../project/pipelines/registry.ts';
import type { Project } from '../project/project.ts';
import type { RunRequest } from '../protocol/request.ts';

export interface Subject {
  request: RunRequest;
  plan: Plan;
  /** The tools that its steps name, and the kinds of its other steps that have effects or wait. */
  tools: string[];
  /** Those of `tools` that are this tool, by any of its names. */
  spellingsOf(tool: string): string[];
}

/** Throws `invalid` if there is no such pipeline, or if it has mistakes. */
export async function loadSubject(project: Project, testPath: string, named?: string): Promise<Subject> {
  const target = named ?? fileBeside(testPath);
  const request = isFile(target)
    ? await requestForFile(project, resolve(dirname(testPath), target))
    : { pipeline: target };
  const [program, settings] = [linkRequest(project, request), await project.settings()];
  const toolbox = new Toolbox({ root: project.root });
  refuseErrors(checkProgram(program, { catalog: await catalogForTest(program.plan, settings, toolbox) }));
  const plan = await withValidators(program.plan, project);

  const used = walkPlan(plan).flatMap(({ step }) => {
    if (step.kind === 'tool') return step.name;
    const { hasEffect, takesTime } = kindOf(step);
    return hasEffect || takesTime ? step.kind : [];
  });
  const tools = [...new Set(used)];
  const canonical = (tool: string) => toolbox.identify(settings, tool).name;
  // Only a launch by name gets the caps that qanat.yaml sets for that name.
  const [registered, duplicate] = registryOf(project).find(plan.entry);
  const isRegistered = registered?.source.file === request.file && !duplicate;
  return {
    request: isRegistered ? { pipeline: plan.entry } : request,
    plan,
    tools,
    spellingsOf: (tool) => tools.filter((each) => canonical(each) === canonical(tool)),
  };
}

function fileBeside(testPath: string): string {
  const stem = testPath.replace(TEST_FILE, '');
  const found = ['yaml', 'yml', 'dot', 'fabro'].map((extension) => `${stem}.${extension}`).find(existsSync);
  if (found) return found;
  throw new QanatError(
    'invalid',
    `There is no ${basename(stem)}.yaml beside this file. Set 'pipeline' to the pipeline that it tests.`,
  );
}
