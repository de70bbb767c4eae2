import { execFileSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { type Files, project, type TestProject } from '../support/project.ts';

export const PULL_URL = 'https://github.com/example/app/pull/7';
/** It leaves a file behind if a shell ever reads it, and fails a run if a template is filled in twice. */
export const HOSTILE = `"; touch pwned; $(touch pwned) \`touch pwned\` ' {ctx.missing}`;

/** A git repository with a fake `gh` on its worker's PATH. */
export async function repository(files: Files) {
  const p = await project(
    {
      '.gitignore': '.fake\n',
      '.fake/gh.mjs': readFileSync(new URL('fake-gh.mjs', import.meta.url), 'utf8'),
      ...files,
    },
    { worker: false, env: { GH_TOKEN: 'fake-github-token' } },
  );
  symlinkSync('gh.mjs', p.path('.fake/gh'));
  p.env.PATH = `${p.path('.fake')}:${p.env.PATH}`;
  p.startWorker();
  const git = gitIn(p);
  git('init', '--quiet', '--initial-branch=main');
  git('add', '--all');
  git('commit', '--quiet', '--message=Begin');
  return Object.assign(p, {
    git,
    /** Sets what `gh` answers, by command, and forgets its calls so far. */
    github: (answers: Record<string, unknown>) =>
      p.write({ '.fake/github.json': JSON.stringify(answers), '.fake/calls.jsonl': '' }),
    calls: (command: string) =>
      p
        .lines('.fake/calls.jsonl')
        .map((line) => JSON.parse(line))
        .filter((call) => call.command === command),
  });
}

export type Repository = Awaited<ReturnType<typeof repository>>;

const gitIn =
  ({ root }: TestProject) =>
  (...args: string[]) =>
    execFileSync('git', ['-c', 'user.name=test', '-c', 'user.email=test@localhost', ...args], { cwd: root })
      .toString()
      .trim();

export const modelAt = (url: string) =>
  `models:\n  default: {provider: openai-compatible, base_url: "${url}", model: fake, price: {input: 1, output: 1}}\n`;
