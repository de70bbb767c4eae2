import { execFileSync } from 'node:child_process';
import type { TestProject } from '../support/project.ts';

export const sh = (p: TestProject, script: string): string =>
  execFileSync('sh', ['-ec', script], { cwd: p.root, encoding: 'utf8' });

export const COMMIT = 'git add -A && git -c user.name=test -c user.email=test@localhost commit -qm files';

/** A YAML step that runs these commands in one worktree. */
export const isolated = (commands: string[], more = '') =>
  `- {isolate: true, ${more} steps: [${commands.map((command) => `{shell: {command: ${JSON.stringify(command)}, parse: text}}`)}]}`;
