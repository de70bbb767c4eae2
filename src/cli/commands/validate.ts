import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { QanatError } from '../../common/errors.ts';
import { plural } from '../../common/text.ts';
import { secretsNamed } from '../../dsl/analysis/plan-facts.ts';
import { isError, refuseErrors } from '../../dsl/load/findings.ts';
import type { Plan } from '../../dsl/plan.ts';
import { CONFIG_FILE } from '../../project/file-names.ts';
import { validatePipelines } from '../../project/pipelines/validate.ts';
import { findProject } from '../../project/project.ts';
import type { CliCommand } from '../command.ts';
import { offlineCatalog } from '../launch/catalog.ts';
import { sayWarnings } from '../launch/target.ts';
import { checkVariables } from '../launch/variables.ts';
import { failure } from '../output/command-output.ts';

export default {
  examples: ['qanat validate', 'qanat validate pipelines/report.yaml review', 'qanat validate --json'],
  declare: (command) => command.argument('[pipelines...]', 'files, folders or names; by default all of pipelines/'),
  async run(targets) {
    const project = findProject();
    // The settings' schema takes as long to load as all the rest, so it is loaded only if the project has settings.
    const config = existsSync(join(project.root, CONFIG_FILE)) ? (await project.settings()).config : undefined;
    const checkTrust = async (plan: Plan) => {
      if (!config?.shell.env.length && secretsNamed(plan).length === 0) return [];
      const { trustMistakes } = await import('../../activities/admission/check-trust.ts');
      return trustMistakes(plan, await project.settings(), project.root);
    };
    const { files, diagnostics } = await validatePipelines(project, targets, offlineCatalog(project), async (plan) => [
      ...(await checkVariables(project, plan)),
      ...(await checkTrust(plan)),
    ]);
    // A broken pipeline would be reported again for each of its triggers.
    if (targets.length === 0 && config?.triggers.length && !diagnostics.some(isError))
      diagnostics.push(
        ...(await (await import('../../project/config/check-triggers.ts')).triggerProblems(project, config)),
      );
    if (files.length === 0)
      throw new QanatError(
        'invalid',
        `There is no pipeline in ${targets.join(', ') || 'pipelines/'}. Name a file to check.`,
      );
    try {
      refuseErrors(diagnostics);
    } catch (error) {
      return { status: 'error', data: { ...failure(error).data, files, diagnostics } };
    }
    await sayWarnings(diagnostics);
    const subject = files.length === 1 ? `${files[0]} is` : `${plural(files.length, 'file')} are`;
    const warnings = diagnostics.length > 0 ? `, with ${plural(diagnostics.length, 'warning')}` : '';
    return { status: 'ok', data: { files, diagnostics }, text: `${subject} valid${warnings}.\n` };
  },
} satisfies CliCommand<[string[]]>;
