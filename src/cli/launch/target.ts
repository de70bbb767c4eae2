import { existsSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { type Diagnostic, QanatError } from '../../common/errors.ts';
import { shellWord } from '../../common/text.ts';
import { isFile } from '../../project/file-names.ts';
import type { Project } from '../../project/project.ts';
import type { RunRequest } from '../../protocol/request.ts';
import { say } from '../output/streams.ts';

export async function requestFor(project: Project, target: string): Promise<RunRequest> {
  const meant = await fileMeant(project, target);
  if (meant) {
    const what = isFile(target) ? 'file' : 'pipeline named';
    throw new QanatError('invalid', `There is no ${what} '${target}'. Did you mean the file ${shellWord(meant)}?`);
  }
  if (!isFile(target)) return { pipeline: target };
  const { requestForFile } = await import('../../project/pipelines/plan-request.ts');
  return requestForFile(project, resolve(target));
}

/** For a target that names nothing: the file that it would name with its extension, or with `pipelines/` before it. */
async function fileMeant(project: Project, target: string): Promise<string | undefined> {
  if (isFile(target)) {
    const registered = join(project.root, 'pipelines', target);
    return !existsSync(target) && existsSync(registered) ? relative('.', registered) : undefined;
  }
  const file = ['.yaml', '.yml', '.dot', '.fabro']
    .map((extension) => target + extension)
    .find((path) => existsSync(path));
  // With a server of the user's own, the registry that counts is the worker's.
  if (!file || process.env.TEMPORAL_ADDRESS) return undefined;
  const { registryOf } = await import('../../project/pipelines/registry.ts');
  return registryOf(project).find(target).length === 0 ? file : undefined;
}

export async function sayWarnings(warnings: Diagnostic[]): Promise<void> {
  if (warnings.length === 0) return;
  const { diagnosticText } = await import('../output/diagnostics.ts');
  for (const warning of warnings) say(diagnosticText(warning));
}
