import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Qanat } from '../../client/qanat.ts';
import { yellow } from '../../render/text.ts';
import { say } from '../output/streams.ts';

/** A worker says once that it has no sandbox, but nobody reads the embedded one's log. So a project's first run does. */
export async function noticeSandbox({ link, project }: Qanat): Promise<void> {
  const marker = join(project.stateDir, 'sandbox-noticed');
  if (!(await link.connected()).endpoint.signingKey || existsSync(marker)) return;
  const { sandboxWarning } = await import('../../activities/sandbox/confine.ts');
  const warning = await sandboxWarning(await project.settings(), project.root);
  if (warning) say(yellow(warning));
  writeFileSync(marker, '');
}
