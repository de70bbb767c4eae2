/**
 * Runs every example in the docs. Each page gets a scratch project. A block whose first line is a comment that names a
 * file is written there, and must be valid; each `sh` block is run there; a `text` block right after it is its stdout.
 * A block of `npm` commands would build and test this package again, so it is only checked against package.json.
 */
import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { parseDocument } from 'yaml';
import { findTemporal } from '../dist/system/programs/find.js';
import { startFakeApi } from './support/fake-api.ts';
import { type FakeModel, startFakeModel } from './support/fake-model.ts';
import { CLI, project, REPO, type TestProject } from './support/project.ts';

const PAGES = readdirSync(join(REPO, 'docs'), { recursive: true, encoding: 'utf8' }).flatMap((name) =>
  name.endsWith('.md') ? [`docs/${name}`] : [],
);
const GIT =
  'git init -q && git add -A && git -c user.name=test -c user.email=test@localhost commit -qm "Add the examples"';

let model: FakeModel;
let api: Awaited<ReturnType<typeof startFakeApi>>;
beforeAll(async () => {
  model = await startFakeModel();
  api = await startFakeApi();
});
afterAll(() => Promise.all([model.close(), api.close()]));

function blocksOf(page: string) {
  const text = readFileSync(join(REPO, page), 'utf8');
  return [...text.matchAll(/^(`{3,})(\w*)\n([\s\S]*?)^\1\n(?:\n?```text\n([\s\S]*?)^```\n)?/gm)]
    .map(([, , language, body, printed]) => ({
      language,
      body,
      printed,
      file: /^(?:#|\/\/) (\S*\.\w+)\n/.exec(body)?.[1],
    }))
    .filter(({ language }) => language !== 'mermaid');
}

function isNpmCommand(line: string): boolean {
  const { name, scripts } = JSON.parse(readFileSync(join(REPO, 'package.json'), 'utf8'));
  const commands = ['ci', 'pack', `install --global ./${name}-*.tgz`, ...Object.keys(scripts)];
  return line.split(' && ').every((command) => commands.includes(command.replace(/^npm (run )?| +#.*/g, '')));
}

/** Stands in for Codex. Whatever it is asked, it makes `npm test` pass. */
const CODING_AGENT = `#!/bin/sh
echo '{"scripts": {"test": "true"}}' > package.json
echo '{"type": "turn.completed", "usage": {"input_tokens": 1, "output_tokens": 1}}'
`;

/** Points every model at a fake one, and opens the fake API. */
function withFakes(config: string, p: TestProject): string {
  const document = parseDocument(config);
  for (const name of Object.keys(document.toJS()?.models ?? {})) {
    if (document.getIn(['models', name, 'provider']) === 'codex') {
      p.write({ 'node_modules/agent': CODING_AGENT });
      p.env.CODEX_HOME = p.path('node_modules/.codex');
      document.setIn(['models', name, 'command'], 'node_modules/agent');
      document.setIn(['models', name, 'env'], ['CODEX_HOME']);
      continue;
    }
    document.setIn(['models', name, 'base_url'], model.url);
    document.setIn(['models', name, 'api_key_env'], 'FAKE_MODEL_KEY');
  }
  if (!document.has('web')) document.set('web', { allow_private: [api.host] });
  return document.toString();
}

async function sh(p: TestProject, script: string): Promise<string> {
  const env = { ...p.env, PATH: `${p.path('node_modules/.bin')}:${p.env.PATH}` };
  const running = promisify(execFile)('sh', ['-ec', script], { cwd: p.root, env });
  running.child.stdin!.end();
  return (await running).stdout;
}

async function scratchProject(): Promise<TestProject> {
  const p = await project(
    { '.gitignore': 'node_modules\n' },
    { worker: false, env: { FAKE_MODEL_KEY: 'fake-model-key', API_URL: api.url, API_TOKEN: 'fake-api-token' } },
  );
  // It gets the embedded server, as a reader would.
  Object.assign(p.env, { TEMPORAL_ADDRESS: undefined, QANAT_TASK_QUEUE: undefined });
  mkdirSync(p.path('node_modules/.bin'), { recursive: true });
  symlinkSync(CLI, p.path('node_modules/.bin/qanat'));
  symlinkSync(await findTemporal(process.env), p.path('node_modules/.bin/temporal'));
  symlinkSync(REPO, p.path('node_modules/qanat'));
  for (const name of ['@temporalio', 'zod'])
    symlinkSync(join(REPO, 'node_modules', name), p.path(`node_modules/${name}`));
  cpSync(join(REPO, 'examples'), p.path('examples'), { recursive: true });
  await sh(p, GIT);
  return p;
}

test.each(['README.md', ...PAGES].filter((page) => blocksOf(page).length > 0))(
  'the examples of %s run',
  async (page) => {
    const p = await scratchProject();
    if (blocksOf(page).some(({ body }) => body.includes('$API_URL'))) p.write({ 'qanat.yaml': withFakes('') });
    try {
      for (const { language, body, printed, file } of blocksOf(page)) {
        if (language === 'sh' && body.startsWith('npm ')) {
          expect(
            body
              .trimEnd()
              .split('\n')
              .filter((line) => !isNpmCommand(line)),
          ).toEqual([]);
          continue;
        }
        if (language === 'sh') {
          const stdout = await sh(p, body);
          if (printed !== undefined) expect(stdout.trimEnd()).toBe(printed.trimEnd());
          continue;
        }
        expect({ page, body, named: file !== undefined }).toMatchObject({ named: true });
        p.write({ [file!]: file === 'qanat.yaml' ? withFakes(body, p) : body });
      }
      expect(await p.cli(['validate'])).toMatchObject({ code: 0 });
    } finally {
      await p.cli(['down']);
    }
  },
  240_000,
);

test.each(['README.md', ...PAGES])('the links of %s lead somewhere', (page) => {
  const links = [
    ...readFileSync(join(REPO, page), 'utf8').matchAll(/(?:\]\(|<img src=")(?!https?:|#)([^)"#\s]+)/g),
  ].map(([, link]) => link);
  expect(links.filter((link) => !existsSync(join(REPO, page, '..', link)))).toEqual([]);
});

test('the README leads to every page', () => {
  const readme = readFileSync(join(REPO, 'README.md'), 'utf8');
  expect(PAGES.filter((page) => !readme.includes(`](${page})`))).toEqual([]);
});
