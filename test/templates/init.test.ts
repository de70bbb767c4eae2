import { execFileSync } from 'node:child_process';
import { expect, test } from '@jest/globals';
import { withSettings } from '../../src/cli/init/settings.ts';
import { readConfig } from '../../src/project/config/read.ts';
import { project } from '../support/project.ts';

test('init makes a project that runs, passes its test, has its schemas, and keeps .env out of git', async () => {
  const p = await project({ '.gitignore': 'build', '.env': '' });
  expect((await p.cli(['init'])).code).toBe(0);
  const [run, tests] = await Promise.all([p.cli(['run', 'hello', '-i', 'name=Noor']), p.cli(['test'])]);
  expect(run.stdout).toMatch(/^Hello, Noor!/);
  expect(tests.stdout).toContain('1 test passed.');
  for (const file of ['qanat.yaml', 'pipelines/hello.yaml', 'pipelines/hello.test.yaml']) {
    const [, schema] = /\$schema=(.*)/.exec(p.read(file))!;
    expect(JSON.parse(p.read(`${file}/../${schema}`))).toHaveProperty('title');
  }
  const git = 'git init -q && git check-ignore build .env .qanat/schemas';
  expect(execFileSync('sh', ['-c', git], { cwd: p.root }).toString()).toBe('build\n.env\n.qanat/schemas\n');
});

test('init overwrites nothing, and a second time changes nothing', async () => {
  const mine = { '.vscode/settings.json': '{}', 'pipelines/pr_digest.test.yaml': '# mine', '.gitignore': '/.env\n' };
  const p = await project({ ...mine, 'qanat.yaml': '# My settings\n' }, { worker: false });
  const init = async () => JSON.parse((await p.cli(['init', '--template', 'pr_digest', '--json'])).stdout).data;
  expect(await init()).toMatchObject({ created: ['pipelines/pr_digest.yaml'], updated: ['qanat.yaml'] });
  expect(p.read('qanat.yaml')).toMatch(/^# My settings\n/);
  const edited = { 'pipelines/pr_digest.yaml': '# edited', 'qanat.yaml': p.read('qanat.yaml') };
  p.write(edited);
  expect(await init()).toMatchObject({ created: [], updated: [] });
  for (const [file, text] of Object.entries({ ...mine, ...edited })) expect(p.read(file)).toBe(text);
});

test('a missing or wrong name lists the templates, a broken qanat.yaml is refused, and neither writes', async () => {
  const p = await project({ 'qanat.yaml': 'shell: [' }, { worker: false });
  const [missing, wrong, broken] = await Promise.all(
    [[], ['pr_reveiw'], ['pr_review']].map((name) => p.cli(['init', '--template', ...name])),
  );
  expect([missing.code, wrong.code, broken.code]).toEqual([2, 2, 3]);
  expect(missing.stderr.match(/^ {2}\w+ {2,}[A-Z]/gm)).toHaveLength(15);
  expect(wrong.stderr).toMatch(/Did you mean .pr_review/);
  expect(p.has('pipelines')).toBe(false);
});

test.each([
  '',
  '# one\n# two',
  '# one\nshell: # two\n  # three\ntriggers:\n  # four\n\n# five\nhistory_days: 3 # six\n',
  'shell: {env: [GH_TOKEN, OTHER]} # one\ntriggers: [] # two\n',
  '\ufeff# one\r\nshell:\r\n  env:\r\n    - OTHER # two\r\n',
  'triggers:\n# one\n- {pipeline: mine, event: E, input: {a: !expr ctx.a, id: 12345678901234567890}} # two\n# three\n',
  '{"triggers": [{"pipeline": "mine", "event": "E"}]}',
])('settings are added to %j, with its comments and values kept', (text) => {
  const addition =
    'shell:\n  env: [GH_TOKEN]\ntriggers:\n  # Why\n  - pipeline: new\n    event: E\n    if: |-\n      a and\n      b\n';
  const written = withSettings(text, addition);
  for (const comment of [...(text.match(/# \w+/g) ?? []), '# Why']) expect(written.split(comment)).toHaveLength(2);
  expect(written.includes('\r\n')).toBe(text.includes('\r\n'));

  const [before, after] = [text, written].map(readConfig);
  expect(after.shell.env).toEqual([...new Set([...before.shell.env, 'GH_TOKEN'])]);
  const brief = ({ pipeline, input }: any) => ({ pipeline, input });
  expect(after.triggers.map(brief)).toEqual([...before.triggers.map(brief), { pipeline: 'new' }]);
  expect(after.history_days).toBe(before.history_days);
});
