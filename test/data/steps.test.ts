/** Data in whole runs: parsing, computed settings, rates and requests. */
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { httpServer } from '../support/http-server.ts';
import { pipeline, project, type TestProject, until } from '../support/project.ts';

let p: TestProject;
let api: Awaited<ReturnType<typeof httpServer>>;
const callsOf = (path: string) => api.requests.filter(({ url }) => url?.startsWith(path));
const arrivals: number[] = [];

beforeAll(async () => {
  api = await httpServer(({ url = '' }, response) => {
    if (url.startsWith('/paced')) arrivals.push(Date.now());
    const isFirst = api.requests.filter((request) => request.url === url).length === 1;
    response.writeHead(url.startsWith('/missing') ? 404 : url.includes('flaky') && isFirst ? 503 : 200).end();
  });
  p = await project({ 'qanat.yaml': `web: {allow_private: ['${api.host}']}` }, { env: { TOKEN: 'canary-token' } });
});
afterAll(() => api.close());

const forEach = (keys: string, step: string) =>
  pipeline(`  - for_each: {${keys}, do: {${step}}, collect: {transform: {value: pipe}}}`);

test.concurrent('a retry parses the output of a command in another way, and does not run it again', async () => {
  const write = (parse: string) =>
    p.write({ 'p.yaml': pipeline(`  - shell: {command: echo >> ran; printf 'a;b\\n1;2', parse: ${parse}}`) });
  write('jsonl');
  const failed = await p.cli(['run', 'p.yaml', '--id', `${p.taskQueue}-parse`]);
  expect(failed.stderr).toContain('line 1 is not JSON');
  write('csv');
  const { stdout } = await p.cli(['retry', `${p.taskQueue}-parse`, '--json']);
  expect(JSON.parse(stdout).data.output).toEqual([{ a: '1', b: '2' }]);
  expect(p.read('ran')).toBe('\n');
});

test.concurrent('a secret in parsed data is masked, and is whole again in a file', async () => {
  const steps = `
  - shell: {command: 'echo "- {key: $T}"', parse: yaml}
  - tool: {name: file__write, args: {path: keys.csv, data: !expr pipe}}
  - tool: {name: file__read, args: {path: keys.csv, parse: csv}}`;
  const run = await p.start(pipeline(steps, 'env: {T: !secret TOKEN}'));
  const output = { path: 'keys.csv', data: [{ key: '***' }], more: false };
  expect((await run.result()).data).toMatchObject({ output });
  expect((await run.steps()).at(-1)?.output).toEqual(output);
  expect(p.read('keys.csv')).toBe('key\ncanary-token\n');
});

test.concurrent("a pipeline's env reaches every kind of command", async () => {
  const steps = `
  - tool: {name: shell, args: {command: 'echo $A $T >> env.txt'}}
  - tool: {name: sandboxed_exec, args: {argv: [sh, -c, 'echo $A $T >> env.txt']}}`;
  await p.output(pipeline(steps, 'env: {A: !expr a, T: !secret TOKEN}'), { a: 1 });
  expect(p.lines('env.txt')).toEqual(['1 canary-token', '1 canary-token']);
});

test.concurrent('output that is too large once it is parsed names the limit, and is kept for a retry', async () => {
  const command = `echo >> wide; printf '%0100000d,b\\n' 1; yes 1,2 | head -n 1000`;
  const write = (parse: string) =>
    p.write({
      'wide.yaml': pipeline(
        `  - shell:\n      command: ${command}\n      parse: ${parse}\n  - transform: {value: count(pipe)}`,
      ),
    });
  write('csv');
  const id = `${p.taskQueue}-wide`;
  expect((await p.cli(['run', 'wide.yaml', '--id', id])).stderr).toContain('limit of 64 MiB for one value');
  write('lines');
  expect((await p.cli(['retry', id])).stdout).toBe('1001\n');
  expect(p.read('wide')).toBe('\n');
});

test.concurrent('a long CSV gives its rows or its mistake, as a short one does', async () => {
  const text = `a,b\n${`${'x'.repeat(1000)},1\n`.repeat(2500)}`;
  p.write({ 'long.csv': text, 'ragged.csv': `${text}1\n` });
  const read = pipeline(
    '  - tool: {name: file__read, args: {path: !expr path, parse: csv}}\n  - transform: {value: count(pipe.data)}',
  );
  expect(await p.output(read, { path: 'long.csv' })).toBe(2500);
  expect((await p.run(read, { path: 'ragged.csv' })).data.error.message).toContain(
    'Cannot read ragged.csv: row 2502 has 1 cell',
  );
});

test.concurrent('-i parses a file by its extension if the input is data', async () => {
  const inputs = 'inputs: {rows: {type: list, of: {type: any}}, text: {type: string}}';
  p.write({
    'pipelines/main.yaml': pipeline('  - transform: {value: "[rows, text]"}', inputs),
    'a.TSV': 'a\tb\n1\t2',
    'b.csv': 'a,b\n1',
  });
  const { stdout } = await p.cli(['run', 'main', '-i', 'rows=@a.TSV', '-i', 'text=@b.csv']);
  expect(JSON.parse(stdout)).toEqual([[{ a: '1', b: '2' }], 'a,b\n1']);
  const { stderr } = await p.cli(['run', 'main', '-i', 'rows=@b.csv', '-i', 'text=']);
  expect(stderr).toContain("Cannot read b.csv for the input 'rows': row 2 has 1 cell");
});

test.concurrent('null is absence in an input and in a result', async () => {
  const steps = `
  - shell: {command: 'echo "{\\"note\\": null}"', schema: S}
  - transform: {value: "[n, get(pipe, 'note', 'none')]"}`;
  const schema = 'schema: S\nfields: {note: {type: string, required: false}}\n---\n';
  expect(await p.output(schema + pipeline(steps, 'inputs: {n: {type: integer, default: 3}}'), { n: null })).toEqual([
    3,
    'none',
  ]);
});

test.concurrent('the libraries of functions work in a workflow, and a retry has the same start time', async () => {
  const steps = `
  - transform: {value: "[run.started_at, extract('a1', '\\\\d'), date_add('2030-01-31', '1mo'), slice(hash('abc'), 0, 4)]"}
  - shell: {command: cat >> times; echo >> times; exit 1}`;
  await (await p.qanat.retry((await p.run(pipeline(steps))).data.run_id)).result();
  const [first, second] = p.lines('times').map((line) => JSON.parse(line));
  expect(first).toEqual([expect.stringMatching(/^20\d\d-.*Z$/), '1', '2030-02-28', 'ba78']);
  expect(second).toEqual(first);
});

test.concurrent('a computed setting acts as its literal, and a wrong one fails its step', async () => {
  const alone = forEach(
    'items: [1, 2, 3], on_error: abort, max_parallel: !expr n',
    'shell: {command: mkdir one && sleep 0.1 && rmdir one}',
  );
  expect((await p.run(alone, { n: 1 })).status).toBe('ok');
  const { error } = (await p.run(alone, { n: 0 })).data;
  expect(error).toMatchObject({
    kind: 'expression',
    step: 'steps[0]',
    message: expect.stringContaining('`max_parallel` needs'),
  });
  for (const slow of [
    pipeline('  - shell: {command: sleep 30, timeout: !expr t}'),
    pipeline('  - sleep: {for: 30}', 'timeout: !expr t'),
  ])
    expect((await p.run(slow, { t: '200ms' })).data.error.kind).toBe('timeout');
});

test.concurrent('retry repeats a 503, but not a 404', async () => {
  const get = (path: string) =>
    `tool: {name: web_fetch, args: {url: ${api.url}${path}}, retry: {attempts: 3, delay: 0}}`;
  expect((await p.run(pipeline(`  - ${get('/flaky')}`))).status).toBe('ok');
  const { error } = (await p.run(forEach('items: [1], on_error: retry(2)', get('/missing')))).data;
  expect(error).toMatchObject({ kind: 'tool', status_code: 404 });
  expect([callsOf('/flaky').length, callsOf('/missing').length]).toEqual([2, 1]);
});

test.concurrent('a rate holds back items and their retries', async () => {
  const get = `tool: {name: web_fetch, args: {url: !expr "'${api.url}/paced/flaky/' + str(item)"}, retry: {attempts: 2, delay: 0}}`;
  const before = Date.now();
  await p.output(forEach('over: range(70), max_parallel: 60, on_error: abort, rate: !expr rate', get), {
    rate: '50/s',
  });
  // A slow machine makes a request late, but never early.
  expect(arrivals).toHaveLength(140);
  expect(arrivals.filter((time, index) => time < before + (index - 2) * 20)).toEqual([]);
});

test.concurrent('a rate holds back the attempts of on_error too, but no cached item', async () => {
  const before = Date.now();
  await p.run(forEach('items: [1], on_error: retry(2), rate: 2/s', 'shell: {command: exit 1}'));
  expect(Date.now() - before).toBeGreaterThan(900);
  const cached = (rate: string) =>
    forEach(
      `over: range(12), on_error: abort, rate: ${rate}`,
      `shell: {command: !expr "'echo ' + str(item)", cache: true}`,
    );
  expect(await p.output(cached('1000/s'))).toEqual(await p.output(cached('1/h')));
});

test.concurrent('a cancel ends the wait for a rate, and a retry does not wait for what it reuses', async () => {
  const run = await p.start(
    forEach(
      'items: [1, 2, 3], on_error: abort, rate: 1/h',
      `shell: {command: !expr "'echo ' + str(item) + ' >> hourly'"}`,
    ),
  );
  await until(() => p.lines('hourly').length > 0);
  await run.cancel();
  expect((await run.result()).status).toBe('cancelled');
  const retry = await p.qanat.retry(run.id);
  await until(() => p.lines('hourly').length > 1);
  await retry.cancel();
  await retry.result();
  expect(p.lines('hourly')).toEqual(['1', '2']);
});
