import { afterAll, expect, test } from '@jest/globals';
import { bench, fault, removeBenches } from '../support/effects.ts';

afterAll(removeBenches);

test('a wrong exit code fails with the code and the end of stderr', async () => {
  const p = await bench();
  const error = await p.sh('seq 100000 >&2; exit 3').catch((thrown) => thrown);
  expect(error).toMatchObject({ ...fault('shell', /code 3.\nEnd of stderr:\n….*100000$/s), details: { code: 3 } });
  expect(error.message.length).toBeLessThan(5000);
  expect((await p.sh('exit 3', { okExit: [3] })).code).toBe(3);
});

test('parse: full keeps all of stderr', async () => {
  expect((await (await bench()).sh('seq 100000 >&2', { parse: 'full' })).stderr).toMatch(/^1\n2\n/);
});

test('strict stops at a failure inside a pipe', async () => {
  const p = await bench();
  expect((await p.sh('false | cat; echo on')).stdout).toBe('on\n');
  await expect(p.sh('false | cat; echo on', { strict: true })).rejects.toMatchObject(fault('shell', 'code 1'));
});

test('parse: json and a schema are held against the output', async () => {
  const p = await bench();
  const schema = { name: 'Count', fields: { n: { type: 'number' as const } } };
  await expect(p.sh('echo words', { parse: 'json' })).rejects.toMatchObject(fault('shell', 'JSON'));
  await expect(p.sh(`echo '{"n":"1"}'`, { schema })).rejects.toMatchObject(fault('schema', 'Count'));
});

test('a script or a variable that no process could be given is refused by name', async () => {
  const p = await bench();
  const long = 'x'.repeat(130 * 1024);
  await expect(p.sh(`echo ${long}`)).rejects.toMatchObject(fault('limit', '120 KiB'));
  await expect(p.sh('true', { env: { BIG: long } })).rejects.toMatchObject(fault('limit', 'BIG'));
  await expect(p.sh('true', { env: { ODD: 'a\0b' } })).rejects.toMatchObject(fault('shell', 'NUL'));
});

test('cwd is a folder in the project or in run.dir', async () => {
  const p = await bench({ files: { 'sub/a': '' } });
  p.link('out', p.home);
  expect((await p.sh('pwd', { cwd: 'sub' })).stdout).toBe(`${p.root}/sub\n`);
  expect((await p.sh('pwd', { cwd: p.runDir })).stdout).toBe(`${p.runDir}\n`);
  for (const cwd of ['..', 'out', '.qanat']) await expect(p.sh('pwd', { cwd })).rejects.toMatchObject(fault('denied'));
  await expect(p.sh('pwd', { cwd: 'missing' })).rejects.toMatchObject(fault('shell', 'not a folder'));
});

test('a secret is read when the command starts, and an unset one is a set-up fault', async () => {
  const p = await bench({ env: { TOKEN: 'abcdef' } });
  expect((await p.sh('echo ${#T}', { secrets: { T: 'TOKEN' } })).stdout).toBe('6\n');
  await expect(p.sh('true', { secrets: { T: 'constructor' } })).rejects.toMatchObject(fault('setup', 'not set'));
});

test('the shell tool decodes its output, and shows both streams when it fails', async () => {
  const p = await bench();
  expect(await p.tool('shell', { command: 'echo [1]' })).toEqual([1]);
  await expect(p.tool('shell', { command: 'echo out; echo err >&2; exit 2' })).rejects.toMatchObject(
    fault('shell', 'code 2.\nEnd of stdout:\nout\nEnd of stderr:\nerr'),
  );
});

test('sandboxed_exec passes its arguments as they are and returns any exit code', async () => {
  const p = await bench();
  expect(await p.tool('sandboxed_exec', { argv: ['echo', '$(x); *'] })).toEqual({
    returncode: 0,
    stdout: '$(x); *\n',
    stderr: '',
  });
  expect(await p.tool('exec__sandboxed_exec', { argv: ['no-such-program'] })).toMatchObject({ returncode: 127 });
});
