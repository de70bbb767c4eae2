import { readdirSync } from 'node:fs';
import { afterAll, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { createWorktree } from '../../src/activities/worktrees/create.ts';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';
import { COMMIT, isolated, sh } from './repository.ts';

let model: FakeModel;
let p: TestProject;

const APPLY = '- tool: {name: git__apply, args: {diff: !expr pipe.diff}}';
const UNTRUSTED = 'untrusted: true';
const status = () => sh(p, 'git status --porcelain');
const worktrees = () => readdirSync(p.path('.qanat/worktrees'));
const apply = (diff: string) =>
  p.run(pipeline('- tool: {name: git__apply, args: {diff: !expr diff}}', 'inputs: {diff: {type: string}}'), { diff });
const addition = (name: string) =>
  `diff --git a/${name} b/${name}\nnew file mode 100644\n--- /dev/null\n+++ b/${name}\n@@ -0,0 +1 @@\n+x\n`;

beforeAll(async () => {
  model = await startFakeModel();
  p = await project({
    'qanat.yaml': `models: {default: {provider: openai-compatible, model: m, base_url: "${model.url}"}}`,
    '.gitignore': 'node_modules/\ndist/\nok\n',
    '.env': 'TOKEN=made-up-token\n',
    'a.txt': 'one\n',
    'lib/index.js': 'old\n',
    'lib/long.txt': 'a line that makes git see a rename\n',
    'dist/out.js': 'built\n',
    ...Object.fromEntries(Array.from({ length: 1001 }, (_, index) => [`node_modules/big/${index}.js`, 'dep\n'])),
  });
  sh(
    p,
    `ln -s ../lib node_modules/own; printf 'caf\\351\\n' > latin.txt; git init -q; echo .env >> .git/info/exclude; ${COMMIT}`,
  );
});
beforeEach(() => void sh(p, 'git reset -q --hard; git clean -qfd; rm -f ok'));
afterAll(() => model.close());

test('a worktree has the uncommitted and the ignored files, and its diff has only what the step did', async () => {
  p.write({ 'a.txt': 'edited\n', 'untracked.txt': 'new\n' });
  const before = status();
  const script = `echo new > lib/index.js; echo again > dist/out.js; mkdir node_modules/.cache
    cat a.txt untracked.txt node_modules/big/7.js node_modules/own/index.js .env; git status --porcelain; git log --format=%s`;
  expect(await p.output(pipeline(isolated([script])))).toEqual({
    result: 'edited\nnew\ndep\nnew\nTOKEN=made-up-token\n M lib/index.js\nThe project as this step found it\nfiles',
    diff: expect.stringContaining('-old\n+new\n'),
    files: ['lib/index.js'],
  });
  expect([status(), p.read('dist/out.js')]).toEqual([before, 'built\n']);
});

test('a diff carries every kind of change to the project', async () => {
  const script = `mv lib/long.txt moved.txt; rm -r lib; echo file > lib; rm a.txt; mkdir a.txt; echo in > 'a.txt/é b'
    printf '\\0\\1\\2' > data.bin; printf 'th\\351\\r\\n' >> latin.txt; chmod +x latin.txt; ln -s data.bin link
    git init -q nested; echo inner > nested/file; git add -A . 2>/dev/null || true`;
  const STATE =
    'find . -path ./node_modules -prune -o -name .git -prune -o -name .qanat -prune -o -name .env -o ! -type d -exec sh -c \'stat -c "%A %n" "$1"; cksum < "$1"\' sh {} \\; | sort';
  const steps = `${isolated([script, STATE], 'output: a,')}\n${APPLY}\n- transform: {value: "[a, pipe]"}`;
  const [{ result, diff, files }, applied] = await p.output(pipeline(steps));
  expect(diff).toContain('rename to moved.txt');
  expect(applied.files).toEqual(files);
  expect(sh(p, STATE).trimEnd()).toBe(result);
});

test.each(['', UNTRUSTED])('no command in it can write to the project or another worktree (%s)', async (header) => {
  const targets = `${p.root}/a.txt ${p.root}/.git/x node_modules/big/7.js .env $(cat {dir}/other)/a.txt ../git/config`;
  const steps = `- {isolate: true, steps: [shell: {command: !expr "'pwd > ' + run.dir + '/other'"}]}
- isolate: true
  steps:
    - shell:
        command: for f in ${targets.replace('{dir}', '$DIR')} own; do if (echo x >> $f) 2>/dev/null; then echo $f; fi; done
        env: {DIR: !expr run.dir}
        parse: text`;
  expect(await p.output(pipeline(steps, header))).toMatchObject({ result: 'own', files: ['own'] });
  expect(status()).toBe('');
});

test("untrusted code in it sees no key, and cannot make the worker's git run anything", async () => {
  const script = `cat .env 2>/dev/null || echo hidden; (echo >> .git/config) 2>/dev/null || echo guarded
    git init -q sub; git -C sub config core.fsmonitor 'touch ${p.root}/ran'; git -C sub config filter.x.clean 'touch ${p.root}/ran'
    echo '* filter=x' | tee .gitattributes > sub/.gitattributes; echo KEY=1 > .env.local; git diff --stat`;
  expect(await p.output(pipeline(isolated([script]), UNTRUSTED))).toMatchObject({
    result: 'hidden\nguarded',
    files: ['.gitattributes', 'sub/.gitattributes'],
  });
  expect(p.has('ran')).toBe(false);
});

test("an agent's file tools work in the worktree, and its diff counts as its write", async () => {
  const write = (path: string) => ({ name: 'file__write', args: { path, content: 'two\n' } });
  const calls = ['a.txt', p.path('a.txt'), 'node_modules/big/7.js', 'qanat.yaml'].map(write);
  model.script({ calls: [...calls, { name: 'file__read', args: { path: 'node_modules/big/7.js' } }] }, 'Done.');
  const agent = '- agent: {prompt: Edit., isolate: true, capabilities: {tools: ["file__*"]}}';
  expect(await p.output(pipeline(agent))).toMatchObject({ result: 'Done.', files: ['a.txt'] });
  expect(
    model.requests[1].messages
      .slice(-5)
      .map(({ text }) => /only in its worktree|may not change|dep|bytes/.exec(text)?.[0]),
  ).toEqual(['bytes', 'only in its worktree', 'only in its worktree', 'may not change', 'dep']);
  expect(status()).toBe('');

  model.script(addition('b.txt'));
  const steps = `- agent: {prompt: Write a diff.}\n- tool: {name: git__apply, args: {diff: !expr pipe}}
- shell: {command: "cat b.txt .env 2>/dev/null || echo untrusted", parse: text}`;
  expect(await p.output(pipeline(steps))).toBe('x\nuntrusted');
});

test('a worktree inside another starts from that one, and its diff is applied there', async () => {
  const steps = `- isolate: true
  steps:
    - shell: {command: echo outer >> a.txt}
    ${isolated(['cat node_modules/big/7.js >> a.txt'])}
    ${APPLY}
    - shell: {command: cat a.txt, parse: text}`;
  expect(await p.output(pipeline(steps, UNTRUSTED))).toMatchObject({ result: 'one\nouter\ndep', files: ['a.txt'] });
  expect(status()).toBe('');
});

test('a diff that does not fit, or leaves the bounds of a model, changes nothing', async () => {
  const { diff } = await p.output(pipeline(isolated(['echo two > a.txt; echo new > lib/index.js'])));
  p.write({ 'lib/index.js': 'changed meanwhile\n' });
  sh(p, 'ln -s lib way');
  const before = status();
  expect((await apply(diff)).data.error).toMatchObject({
    kind: 'tool',
    message: expect.stringMatching(/does not apply.*lib\/index.js/s),
  });
  for (const name of ['pipelines/x.yaml', '.env.local', '.git/hooks/pre-commit', '../out', 'way/x', '.qanat/x'])
    expect([name, (await apply(addition('fine.txt') + addition(name))).data.error.kind]).toEqual([name, 'denied']);
  expect(status()).toBe(before);
});

test('a cached step counts in another worktree only while its files are there too', async () => {
  const steps = `- isolate: true
  steps:
    - shell: {command: date +%N, parse: text, cache: {sources: a.txt}, output: time}
    - tool: {name: file__write, args: {path: made.txt, content: x}, cache: true}
    - transform: {value: time}`;
  const first = await p.output(pipeline(steps));
  expect(await p.output(pipeline(steps))).toEqual({ ...first, files: ['made.txt'] });
});

test('a worktree lasts through a retry, and goes with its run', async () => {
  const commands = ['echo first >> log; touch begun', `test -e ${p.root}/ok`, 'echo last >> log; cat log'];
  p.write({ 'main.yaml': pipeline(isolated(commands)) });
  const handle = await p.start({ file: 'main.yaml' });
  expect(await handle.result()).toMatchObject({ data: { error: { step: 'steps[0].steps[1]' } } });
  const begun = sh(p, 'find .qanat/worktrees -name begun');

  p.write({ ok: '' });
  const retried: any = await (await p.qanat.retry(handle.id)).result();
  expect(retried.data.output).toMatchObject({ result: 'first\nlast', files: ['begun', 'log'] });
  await until(() => !worktrees().includes(begun.split('/')[2]));
  const late = await p.cli(['retry', handle.id, '--from', 'steps[0].steps[2]', '--keep', 'all']);
  expect(late.stderr).toMatch(/worktree of steps\[0\] is gone.*--from 'steps\[0\]'/s);
  const again: any = await (await p.qanat.retry(handle.id, { from: 'steps[0]' })).result();
  expect(again.data.output.result).toBe('first\nlast');
});

test('outside a repository the error says so', async () => {
  sh(p, 'mv .git ../$(basename $PWD).git');
  const { error } = (
    await p.run(pipeline(isolated(['touch x']))).finally(() => sh(p, 'mv ../$(basename $PWD).git .git'))
  ).data;
  expect(error).toMatchObject({ kind: 'setup', message: expect.stringContaining('git init') });
});

test('of a repository that holds the project, a worktree has the project and the rules for ignored files', async () => {
  const outer = await project(
    { '.gitignore': '*.log\n/new\n', 'other.txt': '', 'app/a.txt': 'one\n' },
    { worker: false },
  );
  sh(outer, `git init -q; ${COMMIT}`);
  const bounds = {
    root: outer.path('app'),
    runDir: outer.path('run'),
    settings: { env: process.env, config: { env_file: '.env' } },
  };
  await createWorktree(outer.path('app/.qanat/w/tree'), bounds as any);
  expect(sh(outer, 'cd app/.qanat/w/tree; ls; touch x.log new; git status --porcelain')).toBe('a.txt\n?? new\n');
});
