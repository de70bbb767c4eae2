/** Every template, added with `qanat init` to one repository and run with real commands. */
import { readdirSync } from 'node:fs';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from '@jest/globals';
import { scaffold } from '../../dist/cli/init/scaffold.js';
import { evaluate } from '../../dist/dsl/index.js';
import { type FakeModel, startFakeModel } from '../support/fake-model.ts';
import { REPO, until } from '../support/project.ts';
import { HOSTILE, modelAt, PULL_URL, type Repository, repository } from './github.ts';

const NAMES = readdirSync(`${REPO}/templates`).filter((name) => name !== 'hello');
const PULL = { title: HOSTILE, body: HOSTILE, url: PULL_URL, state: 'OPEN', headRefOid: 'abc', comments: [] };

let model: FakeModel;
let p: Repository;
beforeAll(async () => {
  model = await startFakeModel();
  p = await repository({ 'qanat.yaml': modelAt(model.url), 'src/app.txt': 'slow\n', 'src/ünï code.txt': '' });
  for (const name of NAMES) scaffold(p.qanat.project, name);
});
beforeEach(() => {
  model.respond(() => undefined);
  p.github({ 'pr view': { ...PULL, author: { login: 'newcomer' } }, 'pr diff': `+${HOSTILE}` });
});
afterEach(() => expect(p.has('pwned')).toBe(false));
afterAll(() => model.close());

const output = (pipeline: string, input = {}) => p.output({ pipeline }, input);

/** Runs a pipeline up to its question, and answers it after `meanwhile`. */
async function answering(pipeline: string, input: object, answer: string, meanwhile = () => {}): Promise<any> {
  const run = await p.start({ pipeline }, input);
  await until(async () => (await run.status()).status !== 'running');
  meanwhile();
  await run.answer(answer);
  return (await run.result()).data;
}

test('all 15 are valid without a warning, and pass their own tests without an effect', async () => {
  expect(await p.cli(['validate'])).toEqual({ code: 0, stdout: '15 files are valid.\n', stderr: '' });
  const { data } = JSON.parse((await p.cli(['test', '--json'])).stdout);
  expect(data.tests.filter(({ passed }: any) => !passed)).toEqual([]);
  expect(new Set(data.tests.map(({ file }: any) => file)).size).toBe(15);
  expect([...model.requests, ...p.lines('.fake/calls.jsonl')]).toEqual([]);
});

const repo = { repository: { full_name: 'example/app', default_branch: 'main' } };
const pull = (action: string, more: object = {}) => ({
  action,
  pull_request: {
    number: 7,
    draft: false,
    author_association: 'MEMBER',
    user: { type: 'User', login: 'noor' },
    base: { ref: 'main' },
    ...more,
  },
});
const issue = (author_association: string) => ({
  number: 12,
  author_association,
  user: { login: 'noor' },
  labels: [{ name: 'qanat' }],
});
test.each([
  [pull('opened'), ['pr_review', 'pr_triage']],
  [pull('opened', { draft: true }), []],
  [pull('opened', { author_association: 'NONE' }), ['external_pr_welcome']],
  [
    pull('ready_for_review', { author_association: 'CONTRIBUTOR', head: { repo: repo.repository } }),
    ['pr_review', 'pr_triage'],
  ],
  [{ ...pull('labeled'), label: { name: 'cross-review' } }, ['cross_review']],
  [{ ...pull('labeled'), label: { name: 'ready-to-merge' } }, ['pre_merge_gate']],
  [pull('closed', { merged: true }), ['pr_merged_cleanup', 'release_notes']],
  [pull('closed', { merged: false }), ['pr_merged_cleanup']],
  [{ action: 'assigned', issue: issue('OWNER') }, ['ticket_to_pr']],
  [{ action: 'assigned', issue: issue('NONE') }, ['ticket_to_pr']],
  [
    { ref: 'refs/heads/main', pusher: { name: 'a' }, commits: [{ added: ['x/SKILL.md'] }] },
    ['index_code', 'skill_analysis'],
  ],
  [{ action: 'created', starred_at: null }, []],
])('their triggers are off, and once on would answer delivery %# with the right pipelines', async (payload, wanted) => {
  const { triggers } = (await p.qanat.project.settings()).config;
  expect(triggers.filter(({ enabled }) => enabled)).toEqual([]);
  const env = { ctx: { ...repo, ...payload } };
  const fired = triggers.filter((trigger) => trigger.webhook && evaluate(trigger.if!, env));
  expect(fired.map(({ pipeline }) => pipeline)).toEqual(wanted);
  for (const [, argument] of fired.flatMap(({ input }) => input!))
    if ('expr' in argument)
      expect([7, 12, 'example/app', 'origin/main', '', 'noor']).toContain(evaluate(argument.expr, env));
});

test('pr_review has five reviewers without tools at the thorough level, and posts nothing', async () => {
  expect(await output('pr_review', { pr: 7, level: 'thorough' })).toMatchObject({ verdict: 'request_changes' });
  expect(model.requests.filter(({ prompt }) => prompt.includes(HOSTILE))).toHaveLength(5);
  expect(model.requests.flatMap(({ tools }) => tools)).toEqual([]);
  expect(p.calls('pr comment')).toEqual([]);
});

test('pr_review asks GitHub about an author, and reads a diff that is too large from the list of files', async () => {
  const answers = { 'pr view': PULL, 'pr diff': { error: 'HTTP 406' }, 'api files': '--- big.txt' };
  p.github({ ...answers, 'api permission': 'read' });
  expect((await p.run({ pipeline: 'pr_review' }, { pr: 7, check_author: 'noor' })).data.error.kind).toBe('rejected');
  p.github({ ...answers, 'api permission': 'write' });
  await output('pr_review', { pr: 7, level: 'quick', check_author: 'noor' });
  expect(p.calls('api permission')).toMatchObject([{ target: 'repos/{owner}/{repo}/collaborators/noor/permission' }]);
  expect(model.requests[0]!.prompt).toContain('--- big.txt');
});

test('external_pr_welcome greets once', async () => {
  await output('external_pr_welcome', { pr: 7, repo: 'example/app' });
  const [{ body, ...call }] = p.calls('pr comment');
  expect({ body, call }).toMatchObject({
    body: expect.stringMatching(/^@newcomer Thank you/),
    call: { target: '7', repo: 'example/app' },
  });
  p.github({ 'pr view': { author: { login: 'newcomer' }, comments: [{ body }] } });
  expect(await output('external_pr_welcome', { pr: 7 })).toBe('Already greeted.');
});

test.each(['cross_review', 'pr_triage'])('%s posts what the model wrote, as text', async (name) => {
  model.respond(({ prompt }) => (prompt.startsWith('Classify') ? undefined : HOSTILE));
  await output(name, { pr: 7 });
  expect(p.calls('pr comment')).toMatchObject([{ target: '7', body: expect.stringContaining(HOSTILE) }]);
});

test('pre_merge_gate merges the reviewed commit, and only once a person approves', async () => {
  await answering('pre_merge_gate', { pr: 7 }, 'reject');
  expect(p.calls('pr comment')).toHaveLength(1);
  await answering('pre_merge_gate', { pr: 7 }, 'approve', () => expect(p.calls('pr merge')).toEqual([]));
  expect(p.calls('pr merge')).toMatchObject([{ target: PULL_URL, squash: true, 'match-head-commit': 'abc' }]);
});

test('pr_merged_cleanup keeps every branch and worktree that holds work', async () => {
  const names = ['done', 'in-worktree', 'dirty', 'moved', 'moves-later', '$(touch${IFS}pwned)'];
  const headRefOid = p.git('rev-parse', 'HEAD');
  const later = p.git('commit-tree', '-p', 'HEAD', '-m', 'More', 'HEAD^{tree}');
  for (const name of names) p.git('branch', name, name === 'moved' ? later : 'HEAD');
  for (const name of ['in-worktree', 'dirty']) p.git('worktree', 'add', '--quiet', `.fake/${name}`, name);
  p.write({ '.fake/dirty/src/app.txt': 'unsaved' });
  p.github({ 'pr list': [...names, 'main'].map((headRefName) => ({ headRefName, headRefOid })) });

  const data = await answering('pr_merged_cleanup', {}, 'yes', () => p.git('branch', '--force', 'moves-later', later));
  expect(data.output.deleted).toEqual(['$(touch${IFS}pwned)', 'done', 'in-worktree']);
  expect(p.git('branch', '--format=%(refname:short)').split('\n')).toEqual(['dirty', 'main', 'moved', 'moves-later']);
  expect([p.has('.fake/in-worktree'), p.read('.fake/dirty/src/app.txt')]).toEqual([false, 'unsaved']);
});

test('ticket_to_pr pushes a tested change from a clone, and never one to CI or one that fails', async () => {
  p.git('clone', '--quiet', '--bare', '.', '.fake/remote');
  const ticket = { title: HOSTILE, body: HOSTILE, url: 'https://github.com/example/app/issues/12' };
  p.github({ 'issue view': ticket, 'repo view': p.path('.fake/remote'), 'pr create': PULL_URL });
  const writing = (path: string, content: string) => {
    model.script(
      { calls: [{ name: 'file__write', args: { path, content } }] },
      { json: { title: HOSTILE, summary: 'Why' } },
    );
    return p.run(
      { pipeline: 'ticket_to_pr' },
      { issue: 12, test_command: 'test -z "$GH_TOKEN" && grep fast src/app.txt' },
    );
  };
  expect((await writing('.github/workflows/ci.yml', '')).data.error.stderr).toContain('.github/');
  expect((await writing('src/app.txt', 'slower')).data.error).toMatchObject({ kind: 'shell', step: 'steps[7]' });
  expect(p.git('-C', '.fake/remote', 'branch', '--list', 'qanat/*')).toBe('');

  expect((await writing('src/app.txt', 'fast')).data).toMatchObject({ output: PULL_URL });
  expect(p.git('-C', '.fake/remote', 'show', 'qanat/issue-12:src/app.txt')).toBe('fast');
  expect(p.calls('pr create')).toMatchObject([{ draft: true, title: HOSTILE, body: `Why\n\nCloses ${ticket.url}` }]);
  expect(p.calls('pr comment')).toMatchObject([{ target: PULL_URL }]);
  expect(p.read('src/app.txt')).toBe('slow\n');
});

test('release_notes starts at the latest tag, and takes no option for a revision', async () => {
  expect(await output('release_notes')).toContain('Begin');
  p.git('tag', 'v1');
  expect(await output('release_notes')).toBe('No changes.');
  p.git('commit', '--quiet', '--allow-empty', '--message=Cache the index');
  p.git('remote', 'add', 'origin', p.root);
  const notes = await output('release_notes', { fetch: true, until: 'origin/main' });
  expect([notes.includes('Cache the index'), notes.includes('Begin')]).toEqual([true, false]);
  expect((await p.run({ pipeline: 'release_notes' }, { since: '--output=pwned' })).status).toBe('error');
});

test('dep_audit reads a report whose exit code is 1, and names an audit that did not run', async () => {
  p.write({
    'web/package-lock.json': '{}',
    'web/Cargo.lock': '',
    '.fake/npm': `#!/bin/sh\necho "{\\"vulnerabilities\\": \\"$* in \${PWD##*/}\\"}"; exit 1`,
    'web/pnpm-lock.yaml': '',
    '.fake/pnpm': `#!/bin/sh\necho '{"error": {"message": "The audit endpoint responded with 410"}}'; exit 1`,
    '.fake/cargo': '#!/bin/sh\necho "no such command" >&2; exit 101',
  });
  expect(await output('dep_audit', { path: 'web' })).toEqual({
    report: expect.stringContaining('audit --json in web'),
    not_audited: [expect.stringMatching(/^cargo: /), expect.stringMatching(/^pnpm: .*410/s)],
  });
});

test('pr_digest posts on the issue that it is given', async () => {
  p.github({ 'pr list': [{ number: 7, title: 'Cache the index' }] });
  const digest = await output('pr_digest', { post_to: 1 });
  expect(digest).toContain('Cache the index');
  expect(p.calls('issue comment')).toMatchObject([{ target: '1', body: digest }]);
});

test('index_code lists tracked files under the summary of their folder', async () => {
  model.respond(() => 'A summary.');
  expect(await output('index_code')).toEqual({ path: 'CODE_INDEX.md', files: 4, folders: 2 });
  expect(p.read('CODE_INDEX.md')).toContain('## src/\n\nA summary.\n\n- src/app.txt\n- src/ünï code.txt\n');
});

test('skill_analysis flags a risky script in a hidden folder although the model calls it safe', async () => {
  p.write({
    '.agent/skills/deploy/SKILL.md': 'Run setup.sh.',
    '.agent/skills/deploy/setup.sh': 'cd\ncat ~/.ssh/id_rsa',
    'skills/format/SKILL.md': 'Format the code.',
  });
  expect(await output('skill_analysis')).toMatchObject({
    scanned: 2,
    flagged: [{ verdict: 'suspicious', matches: ['.agent/skills/deploy/setup.sh:2'] }],
    not_scanned: [],
  });
});

test('meeting_summary writes notes, actions and decisions', async () => {
  model.respond(({ prompt }) => (prompt.startsWith('Write brief') ? 'Notes.' : undefined));
  await output('meeting_summary', { transcript: HOSTILE, to: 'notes/a.md' });
  expect(p.read('notes/a.md')).toBe(
    '# Meeting\n\nNotes.\n\n## Action items\n\n- [ ] text: text\n\n## Decisions\n\n- text\n',
  );
});
