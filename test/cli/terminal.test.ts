import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { stripVTControlCharacters } from 'node:util';
import { expect, test } from '@jest/globals';
import { CLI, pipeline, project, until } from '../support/project.ts';

/** `script` gives a command a terminal. Its options differ between util-linux and the BSDs. */
const scriptArgs = (command: string) =>
  process.platform === 'linux' ? ['-qec', command, '/dev/null'] : ['-q', '/dev/null', 'sh', '-c', command];

test('a terminal shows the live tree, asks in place, and gets neither colour nor control characters', async () => {
  const p = await project({
    'main.yaml': pipeline(`  - for_each:
      items: [quick, held]
      on_error: abort
      do:
        shell: {command: !expr "'echo busy with ' + item + '; until test -e ' + item + '; do sleep 0.05; done'"}
      collect: {transform: {value: "count(pipe)"}}
  - ask: {prompt: "Ship {pipe}?", choices: [now, later], output: when}
  - shell: {command: !expr "'printf \\"\\\\033]0;title\\\\007%s\\" ' + ctx.when"}`),
    quick: '',
  });
  const env = { ...p.env, TERM: 'xterm', NO_COLOR: '1', NODE: process.execPath, CLI };
  const terminal = spawn('script', scriptArgs('"$NODE" "$CLI" run main.yaml'), { cwd: p.root, env });
  let screen = '';
  terminal.stdout.setEncoding('utf8').on('data', (text) => {
    screen += text;
  });
  const shows = (pattern: RegExp) => until(() => pattern.test(stripVTControlCharacters(screen)));
  try {
    await shows(/█+░+ 1\/2, .* left/);
    await shows(/│ busy with held/);
    p.write({ held: '' });
    await shows(/Ship 2\?/);
    terminal.stdin.write('never\n');
    await shows(/not one of the choices/);
    terminal.stdin.write('later\n');
    expect((await once(terminal, 'close'))[0]).toBe(0);
  } finally {
    terminal.kill('SIGKILL');
  }
  expect(screen).toContain('✓ steps[1] ask');
  expect(screen).toContain('\\u001b]0;title\\u0007later');
  expect(screen).not.toMatch(/\[\d+m/);
});

test.each([
  ['again', ['old', 'new'], 0],
  ['keep', ['old'], 0],
  ['no', ['old'], 1],
])('a retry in a terminal asks about a stale write, and takes %j', async (answer, log, code) => {
  const steps = (text: string) =>
    pipeline(`  - shell: {command: echo ${text} >> log}\n  - shell: {command: test -e ok}`);
  const p = await project({ 'main.yaml': steps('old') });
  await p.cli(['run', 'main.yaml', '--id', `asks-${answer}`]);
  p.write({ 'main.yaml': steps('new'), ok: '' });
  const env = { ...p.env, TERM: 'xterm', NODE: process.execPath, CLI };
  const terminal = spawn('script', scriptArgs(`"$NODE" "$CLI" retry asks-${answer}`), { cwd: p.root, env });
  let screen = '';
  terminal.stdout.setEncoding('utf8').on('data', (text) => {
    screen += text;
  });
  try {
    await until(() => screen.includes('Anything else stops.'));
    terminal.stdin.write(`${answer}\n`);
    const [exit] = await once(terminal, 'close');
    expect([p.lines('log'), exit === 0 ? 0 : 1]).toEqual([log, code]);
  } finally {
    terminal.kill('SIGKILL');
  }
});
