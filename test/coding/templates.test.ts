/** The two templates for coding agents, with real worktrees, tests and commits. */
import { beforeAll, expect, test } from '@jest/globals';
import { scaffold } from '../../dist/cli/init/scaffold.js';
import { project, type TestProject, until } from '../support/project.ts';
import { COMMIT, sh } from './repository.ts';

const AGENT = `#!/bin/sh
case $(cat) in
  *smallest*) echo wrong > value ;;
  *'failing test'*) echo right > value; echo more > extra ;;
  *patterns*) echo right > value ;;
  *'is broken'*) echo closer > value ;;
  *'is closer'*) echo right > value; rm old ;;
esac
echo '{"type":"result","subtype":"success","is_error":false,"result":"Done.","session_id":"s"}'
`;
const input = { test: 'echo "The value is $(cat value)"; grep -q right value' };
let p: TestProject;

beforeAll(async () => {
  const state = await project({}, { worker: false });
  const config = 'models: {coder: {provider: claude-code, command: ./agent, env: [CLAUDE_CONFIG_DIR]}}\n';
  p = await project(
    { 'qanat.yaml': config, agent: AGENT, value: 'broken\n', old: '' },
    { env: { CLAUDE_CONFIG_DIR: state.root } },
  );
  for (const name of ['fix_tests', 'best_of_three']) scaffold(p.qanat.project, name);
  sh(p, `git init -q; git config user.name test; git config user.email test@localhost; ${COMMIT}`);
});

test('best_of_three applies the smallest attempt that passes', async () => {
  const output = await p.output({ pipeline: 'best_of_three' }, { ...input, task: 'Set the value.' });
  expect(output).toEqual({ summary: 'Done.', files: ['value'], passed: 2 });
  expect(sh(p, 'git status --porcelain; cat value; git checkout -q .')).toBe(' M value\nright\n');
});

test('fix_tests goes on until the tests pass, and commits only its own files, after a yes', async () => {
  sh(p, 'touch mine; git add mine');
  const run = await p.start({ pipeline: 'fix_tests' }, input);
  await until(async () => (await run.status()).status !== 'running');
  expect(p.read('value')).toBe('broken\n');
  await run.answer('yes');
  expect(await run.result()).toMatchObject({ data: { output: { committed: ['old', 'value'] } } });
  expect(sh(p, 'git show --format=%s --name-status; git status --porcelain')).toBe(
    'Fix the failing tests\n\nD\told\nM\tvalue\nA  mine\n',
  );
});
