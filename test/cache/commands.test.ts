/** Each test has a folder of its own in one project, and counts in its file `log` how often its command ran. */
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from '@jest/globals';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

const SECRET = 'hunter2-hunter2';

let p: TestProject;
beforeAll(async () => {
  p = await project({ '.env': `TOKEN=${SECRET}\n` }, { env: { PATH: `bin:${process.env.PATH}` } });
});

function folder(name: string, files: Record<string, string> = {}) {
  const write = (more: Record<string, string>) =>
    p.write(Object.fromEntries(Object.entries(more).map(([file, text]) => [`${name}/${file}`, text])));
  write({ log: '', ...files });
  const shell = (command: string, keys = 'cache: true') =>
    `{shell: {cwd: ${name}, command: ${JSON.stringify(`echo x >> log; ${command}`)}, ${keys}}}`;
  return {
    write,
    shell,
    step: (command: string, keys?: string) => pipeline(`  - ${shell(command, keys)}`),
    path: (file: string) => p.path(`${name}/${file}`),
    runs: () => p.lines(`${name}/log`).length,
  };
}
const forEach = (items: string, step: string, onError = 'abort') =>
  pipeline(
    `  - for_each: {over: "${items}", on_error: "${onError}", do: ${step}, collect: {transform: {value: pipe}}}`,
  );
const retry = async (id: string, changes = {}): Promise<any> => (await p.qanat.retry(id, changes)).result();

test.concurrent('a second run takes the result from the cache, and every view says so', async () => {
  const f = folder('views');
  p.write({ 'views.yaml': f.step('echo hello; echo noise >&2') });
  expect((await p.run(p.read('views.yaml'))).data).not.toHaveProperty('cached');
  const { stdout, stderr } = await p.cli(['run', 'views.yaml', '--id', 'views', '--logs']);
  expect(stdout).toBe('hello\n');
  expect(stderr).toMatch(/steps\[0\] shell .* cached\n(.*\n)*1 step cached\./);
  expect(stderr).not.toMatch(/noise$/m);
  const run = await p.qanat.handle('views');
  expect(await run.steps()).toMatchObject([{ state: 'ok', cached: true, output: 'hello\n' }]);
  expect(await run.result()).toMatchObject({ data: { cached: 1 } });
  expect(f.runs()).toBe(1);
});

test.concurrent('each part of the input is part of the key', async () => {
  const [f, other] = [folder('input'), folder('input-2')];
  const variants = [
    'cache: true',
    'cache: true, stdin: a',
    'cache: true, env: {A: b}',
    'cache: true, env: {A: !secret TOKEN}',
    'cache: true, parse: full',
    'cache: true, strict: true',
    'cache: true, untrusted: true',
    'cache: {key: 1}',
    'cache: {key: "\'1\'"}',
  ];
  const all = [...variants.map((keys) => f.shell('true', keys)), other.shell('true')];
  const steps = pipeline(all.map((step) => `  - transform: {value: 0}\n  - ${step}`).join('\n'));
  await p.output(steps);
  expect([f.runs(), other.runs()]).toEqual([variants.length, 1]);
  expect((await p.run(steps)).data.cached).toBe(all.length);
  await p.output(pipeline(`  - transform: {value: 1}\n  - ${f.shell('true')}`));
  expect(f.runs()).toBe(variants.length + 1);
});

test.concurrent('sources count by their content, whatever their times say', async () => {
  const f = folder('sources', { 'a (1).txt': 'one', 'lib/deep/.hidden': '', 'x.c': '' });
  const step = f.step('cat a*', 'cache: {sources: ["a (1).txt", lib, !expr "[\'*.c\']"]}');
  const runsAfter = async (change: () => void) => {
    const before = f.runs();
    change();
    await p.output(step);
    return f.runs() - before;
  };
  const rewrite = (text: string) => {
    f.write({ 'a (1).txt': text });
    utimesSync(f.path('a (1).txt'), 1000, 1000);
  };
  expect(await runsAfter(() => rewrite('one'))).toBe(1);
  expect(await runsAfter(() => f.write({ 'a (1).txt': 'one', 'x.h': '' }))).toBe(0);
  rewrite('one');
  // From now on the worker trusts the file's stamp.
  await sleep(2600);
  expect(await runsAfter(() => {})).toBe(0);
  expect(await runsAfter(() => rewrite('two'))).toBe(1);
  expect(await p.output(step)).toBe('two');
  expect(await runsAfter(() => f.write({ 'lib/deep/.hidden': 'new' }))).toBe(1);
  expect(await runsAfter(() => f.write({ 'y.c': '' }))).toBe(1);
  expect(await runsAfter(() => chmodSync(f.path('y.c'), 0o755))).toBe(1);
  expect(await runsAfter(() => rmSync(f.path('y.c')))).toBe(0);
});

test.concurrent('the whole project can be a source, and in an isolated step that is its worktree', async () => {
  const own = await project({ in: 'a' });
  execFileSync('sh', ['-c', 'git init -q && git -c user.name=t -c user.email=t@t commit -q --allow-empty -m first'], {
    cwd: own.root,
  });
  const step = '{shell: {command: cat in, cache: {sources: .}}}';
  const run = async () => (await own.run(pipeline(`  - ${step}\n  - {isolate: true, steps: [${step}]}`))).data;
  await run();
  expect(await run()).toMatchObject({ output: { result: 'a' }, cached: 2 });
  own.write({ in: 'b' });
  expect((await run()).output.result).toBe('b');
});

test.concurrent('work that can be undone is never cached', async () => {
  const f = folder('undo');
  const undo = 'undo: {shell: {command: "true"}}';
  expect((await p.run(f.step('true', `cache: true, ${undo}`))).data.error.message).toContain("cannot have 'cache'");
  const steps = pipeline(`  - {steps: [${f.shell('true')}], ${undo}}`);
  await p.output(steps);
  expect([(await p.run(steps)).data.not_cached.reason, f.runs()]).toEqual([expect.stringContaining('`undo`'), 2]);
});

test.concurrent('a test neither reads nor fills the cache', async () => {
  const f = folder('tested');
  const definition = f.step('wc -l < log');
  const tested = () => p.output({ definition, real: [{ tool: 'shell' }] });
  expect([await tested(), await p.output(definition), await tested(), await p.output(definition)]).toEqual([
    1, 2, 3, 2,
  ]);
});

test('--dry-run says what would be a hit, as far as no step has to run', async () => {
  const f = folder('dry', { 'a.txt': 'a', 'b.txt': 'b', 'c.txt': 'c' });
  const each = f.shell('cat ../$F', 'env: {F: !expr item}, cache: {sources: !expr "\'../\' + item"}');
  p.write({
    'dry.yaml': pipeline(`  - ${f.shell('echo dry')}
  - tool: {name: file__glob, args: {pattern: "dry/*.txt"}}
  - for_each: {over: pipe.matches, on_error: continue, do: ${each}, collect: {transform: {value: pipe}}}
  - ${f.shell('cat')}`),
  });
  const dry = async (...args: string[]) => (await p.cli(['run', 'dry.yaml', '--dry-run', ...args])).stdout;
  const forecast = async (...args: string[]) =>
    JSON.parse(await dry('--json', ...args)).data.effects.flatMap(({ cache }: any) => cache ?? []);
  expect(await forecast()).toEqual(['miss', 'unknown', 'unknown']);
  await p.output({ file: 'dry.yaml' });
  expect(await forecast()).toEqual(['hit', 'hit', 'hit']);
  expect(await forecast('--no-cache')).toEqual(['miss', 'unknown', 'unknown']);
  f.write({ 'a.txt': 'new' });
  expect(await dry()).toMatch(/shell, cached .*\n.*\n.*shell, 2 cached, 1 to run .*\n.*shell, cache unknown/);
  expect(f.runs()).toBe(5);
});

test.concurrent('a large source is noticed too', async () => {
  const f = folder('large', { big: 'a'.repeat(2 ** 21) });
  const step = f.step('tail -c 1 big', 'cache: {sources: big}');
  await sleep(2600);
  expect([await p.output(step), await p.output(step), f.runs()]).toEqual(['a', 'a', 1]);
  f.write({ big: `${'a'.repeat(2 ** 21 - 1)}b` });
  expect(await p.output(step)).toBe('b');
});

test.concurrent('a source that matches nothing fails the step before it runs', async () => {
  const f = folder('nothing', { a: '' });
  execFileSync('mkfifo', [f.path('fifo')]);
  for (const [sources, kind, message] of [
    ['[a, "*.md"]', 'shell', '`cache.sources` has *.md, which matches no file'],
    ['fifo', 'shell', 'neither a file nor a folder'],
    ['!expr "[]"', 'expression', 'must give a path'],
    ['!expr "[1]"', 'expression', 'not 1'],
  ]) {
    const { data } = await p.run(f.step('true', `cache: {sources: ${sources}}`));
    expect(data.error).toMatchObject({ kind, step: 'steps[0]', message: expect.stringContaining(message!) });
  }
  const hidden = await p.run(f.step('true', 'untrusted: true, cache: {sources: ../.env}'));
  expect(hidden.data.error.kind).toBe('denied');
  expect(f.runs()).toBe(0);
});

test.concurrent('an entry counts only while the files that the step created are as it left them', async () => {
  const f = folder('creates', { in: 'a' });
  const step = f.step('cp in out', 'cache: {sources: in, creates: out}');
  const changes = [() => {}, () => rmSync(f.path('out')), () => f.write({ out: 'x' }), () => f.write({ in: 'b' })];
  for (const [index, change] of [...changes, () => f.write({ in: 'a' })].entries()) {
    change();
    await p.output(step);
    await p.output(step);
    expect([f.runs(), readFileSync(f.path('out'), 'utf8')]).toEqual([index + 1, readFileSync(f.path('in'), 'utf8')]);
  }
});

test.concurrent.each([
  ['a source changes while it runs', 'echo new > in; cat in; echo old > in', '{sources: in}', 'in changed while'],
  ['a source appears while it runs', 'touch in$$', '{sources: "in*"}', 'changed while'],
  ['it does not create its file', 'true', '{creates: out}', 'has out, which matches no file'],
  ['its result names a file of the run', 'mktemp', 'true', 'run.dir'],
])('a result is not kept, and the run says why, if %s', async (name, command, cache, reason) => {
  const f = folder(name.replaceAll(' ', '-'), { in: 'old\n' });
  await sleep(20);
  const step = f.step(command, `cache: ${cache}`);
  const { data } = await p.run(step);
  expect(data.not_cached).toEqual({ count: 1, step: 'steps[0]', reason: expect.stringContaining(reason) });
  await p.output(step);
  expect(f.runs()).toBe(2);
});

test.concurrent('a new version of a program that the command names is noticed', async () => {
  const say = (text: string) => `#!/bin/sh\necho ${text}`;
  const f = folder('programs', { 'bin/tool': say('a'), own: say('a'), 'script.sh': 'echo a' });
  const step = f.step('env tool; ./own; sh script.sh', 'cache: true, parse: lines');
  expect(await p.output(step)).toEqual(['a', 'a', 'a']);
  f.write({ 'bin/tool': say('b') });
  expect(await p.output(step)).toEqual(['b', 'a', 'a']);
  f.write({ own: say('b') });
  expect(await p.output(step)).toEqual(['b', 'b', 'a']);
  f.write({ 'script.sh': 'echo b' });
  expect([await p.output(step), await p.output(step), f.runs()]).toEqual([['b', 'b', 'b'], ['b', 'b', 'b'], 4]);
});

test.concurrent('neither a failure, nor a result that the step refuses now, nor an expired one is a hit', async () => {
  const f = folder('refused');
  for (const keys of ['cache: true', 'cache: true', 'cache: true, ok_exit: [3]', 'cache: true'])
    expect((await p.run(f.step('exit 3', keys))).status).toBe(keys.includes('ok_exit') ? 'ok' : 'error');
  expect(f.runs()).toBe(4);
  await p.output(f.step('true', 'cache: {ttl: 1h}'));
  await p.output(f.step('true', 'cache: {ttl: 1h}'));
  await sleep(20);
  await p.output(f.step('true', 'cache: {ttl: 0.01}'));
  expect(f.runs()).toBe(6);
});

test.concurrent('equal calls at one time run once, within a run and across runs', async () => {
  const f = folder('equal');
  const steps = forEach('range(12)', f.shell('sleep 0.5; echo $$'));
  const results = await Promise.all([p.run(steps), p.run(steps)]);
  expect(new Set(results.flatMap(({ data }) => data.output)).size).toBe(1);
  expect([f.runs(), results[0].data.cached + results[1].data.cached]).toEqual([1, 23]);
});

test.concurrent('a call that waits for an equal one can be cancelled, and runs itself if that one fails', async () => {
  const f = folder('waiting');
  const step = f.step('until test -e go; do sleep 0.05; done; test -e second || { touch second; exit 1; }');
  const first = await p.start(step);
  await until(() => f.runs() === 1);
  const [cancelled, second] = [await p.start(step), await p.start(step)];
  await until(async () => (await cancelled.steps()).length > 0);
  await cancelled.cancel({ now: true });
  expect((await cancelled.result()).status).toBe('cancelled');
  f.write({ go: '' });
  expect([(await first.result()).status, (await second.result()).status, f.runs()]).toEqual(['error', 'ok', 2]);
});

test.concurrent('among many hits, the items that run keep to max_parallel and on_error', async () => {
  const f = folder('ahead');
  const command = 'test -e slow || exit 0; test $N != 160; touch at$N; sleep 0.1; ls at* | wc -l >> most; rm at$N';
  const step = f.shell(command, 'strict: true, env: {N: !expr item}, cache: true');
  const loop = (items: string, onError: string) =>
    forEach(items, `${step}, max_parallel: 3`, onError).replace('value: pipe', 'value: count(pipe)');
  await p.output(loop('range(100)', 'abort'));
  f.write({ slow: '', log: '' });
  const mixed = (first: number) => `flatten([range(70), range(${first}, ${first + 12}), range(70, 100)])`;
  const { data } = await p.run(loop(mixed(150), 'continue'));
  expect([data.output, data.cached, data.dropped.length, f.runs()]).toEqual([111, 100, 1, 12]);
  expect(Math.max(...p.lines('ahead/most').map(Number))).toBeLessThanOrEqual(3);

  const aborted = await p.run(loop('flatten([range(70), range(160, 200)])', 'abort'));
  expect(aborted.data.error).toMatchObject({ kind: 'shell', step: 'steps[0].do[70]' });
  expect(f.runs()).toBeLessThan(24);
  const steps = await (await p.qanat.handle(aborted.data.run_id)).steps();
  expect(steps.filter(({ cached }) => cached).length).toBe(aborted.data.cached);
  expect(steps.filter(({ state }) => state === 'running')).toEqual([]);
});

test.concurrent('one more item costs one command', async () => {
  const f = folder('items');
  const loop = (count: number) =>
    pipeline(`  - transform: {value: range(${count})}
  - for_each: {on_error: abort, do: ${f.shell('echo $N', 'env: {N: !expr item}, cache: true')}, collect: {transform: {value: sum(pipe)}}}`);
  expect([await p.output(loop(20)), await p.output(loop(21)), f.runs()]).toEqual([190, 210, 21]);
});

test('--no-cache, a later attempt, --from and reuse: false run the step and refresh its entry', async () => {
  const f = folder('refresh');
  const count = f.shell('wc -l < log');
  p.write({ 'refresh.yaml': pipeline(`  - ${count}`) });
  const cached = () => p.output(p.read('refresh.yaml'));
  expect(await cached()).toBe(1);
  expect((await p.cli(['run', 'refresh.yaml', '--no-cache'])).stdout).toBe('2\n');
  const { data } = await p.run(p.read('refresh.yaml'));
  expect(data.output).toBe(2);
  expect([(await retry(data.run_id, { from: 'steps[0]' })).data.output, await cached()]).toEqual([3, 3]);
  expect([await p.output(f.step('wc -l < log', 'cache: true, reuse: false')), await cached()]).toEqual([4, 4]);
  const loop = forEach('[0]', `{steps: [${count}, {shell: {command: "grep -vx 5"}}]}`, 'retry(1)');
  expect([await p.output(loop), await p.output(loop), f.runs()]).toEqual([[6], [6], 6]);
});

test.concurrent('a refresh that fails leaves no old entry', async () => {
  const f = folder('distrust');
  const definition = f.step('test ! -e broken');
  await p.output(definition);
  f.write({ broken: '' });
  expect((await p.run({ definition, no_cache: true })).status).toBe('error');
  expect((await p.run(definition)).status).toBe('error');
});

test('to a retry, a hit is no write and no change', async () => {
  const f = folder('retry');
  const steps = (word: string) =>
    pipeline(
      `  - ${f.shell(`true ${word}`)}\n  - ${f.shell('true', 'label: write')}\n  - ${f.shell('test -e ok', 'label: gate')}`,
    );
  for (const word of ['a', 'b']) await p.output(f.step(`true ${word}`));
  p.write({ 'retry.yaml': steps('a') });
  const { data } = await p.run({ file: 'retry.yaml' });
  expect([data.cached, f.runs()]).toEqual([1, 4]);
  p.write({ 'retry.yaml': steps('b'), 'retry/ok': '' });
  expect(await retry(data.run_id)).toMatchObject({ status: 'ok', data: { cached: 1, reused: 1 } });
  expect(f.runs()).toBe(5);
});

test.concurrent('a tool is cached, and the file that it reads or writes counts without being named', async () => {
  const f = folder('tools', { in: 'a' });
  const steps = pipeline(`  - tool: {name: file__read, args: {path: tools/in}, cache: true}
  - tool: {name: file__write, args: {path: tools/out, content: !expr pipe.content}, cache: true}`);
  const hits = async () => (await p.run(steps)).data.cached;
  expect([await hits(), await hits()]).toEqual([undefined, 2]);
  rmSync(f.path('out'));
  expect([await hits(), p.read('tools/out')]).toEqual([1, 'a']);
  f.write({ in: 'b' });
  expect([await hits(), p.read('tools/out')]).toEqual([undefined, 'b']);
});

test.concurrent('an entry holds no secret, and a hit hands the secret on whole', async () => {
  const f = folder('secret');
  const steps = pipeline(`  - ${f.shell('echo key=$T', 'env: {T: !secret TOKEN}, cache: true')}
  - ${f.shell('cat')}
  - shell: {command: "cat > secret/got; echo done"}`);
  await p.output(steps);
  rmSync(f.path('got'));
  expect((await p.run(steps)).data.cached).toBe(2);
  expect(p.read('secret/got')).toContain(`key=${SECRET}`);
  const entries = readdirSync(p.path('.qanat/step-cache')).filter((name) => !name.includes('.'));
  const texts = entries.flatMap((name) =>
    p.has(`.qanat/step-cache/${name}`) ? p.read(`.qanat/step-cache/${name}`) : [],
  );
  expect(texts.filter((text) => text.includes('key=')).length).toBe(2);
  expect(texts.join()).not.toContain(SECRET);
});

test.concurrent("a definition sent over MCP shares no entry with the operator, not even through the operator's pipeline", async () => {
  const f = folder('foreign');
  p.write({ 'pipelines/counted.yaml': f.step('wc -l < log').replace('main', 'counted') });
  const definition = pipeline('  - call: {pipeline: counted}');
  const foreign = () => p.output({ definition, origin: 'mcp' });
  expect([await foreign(), await p.output(definition), await foreign()]).toEqual([1, 2, 1]);
});

test.concurrent('an entry that a power cut left short is a miss', async () => {
  const f = folder('torn');
  await p.output(f.step('echo torn-entry'));
  const files = readdirSync(p.path('.qanat/step-cache')).map((name) => p.path(`.qanat/step-cache/${name}`));
  const file = files.find(
    (each) => statSync(each, { throwIfNoEntry: false }) && readFileSync(each).includes('torn-entry'),
  );
  writeFileSync(file!, readFileSync(file!).subarray(0, 40));
  expect([await p.output(f.step('echo torn-entry')), f.runs()]).toEqual(['torn-entry\n', 2]);
});
