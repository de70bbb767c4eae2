import { execFile, spawn, spawnSync } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { get, type OutgoingHttpHeaders } from 'node:http';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { startServer } from '../../src/embedded/server.ts';
import { isRunning, markOf } from '../../src/system/processes.ts';
import { findBubblewrap, findTemporal } from '../../src/system/programs/find.ts';
import { scratchFolder } from '../support/folders.ts';
import { REPO, until } from '../support/project.ts';
import { EmbeddedProject, shell } from './embedded-project.ts';

/** Neither has an entry in /etc/passwd. */
const [OWNER, OTHER] = [61_411, 61_412];
const isRoot = process.platform === 'linux' && process.getuid?.() === 0;

(isRoot ? describe : describe.skip)('two ordinary users (skipped without root)', () => {
  const top = scratchFolder({
    'project/qanat.yaml': '',
    'project/pipelines/pay.yaml': 'pipeline: pay\nsteps:\n  - shell: {command: "echo paid >> ledger; echo salary"}',
    'project/pipelines/lock.yaml':
      'pipeline: lock\nsteps:\n  - shell: {command: "cd $TMPDIR; mkdir -p a/b; touch a/b/c; chmod 500 a/b a; pwd", parse: text}',
    'project/pipelines/ask.yaml': 'pipeline: ask\nsteps:\n  - ask: {prompt: "Go on?"}',
  });
  const root = join(top, 'project');
  let as: (uid: number, ...argv: string[]) => Promise<{ stdout: string }>;
  let server: { address: string; ui_url: string };
  const qanat = (...args: string[]) => as(OWNER, 'node', join(top, 'repo/dist/cli/main.js'), ...args);
  const temporal = (uid: number, ...args: string[]) =>
    as(uid, 'temporal', 'workflow', ...args, '--address', server.address, '--client-connect-timeout', '5s');
  const START = ['execute', '--type', 'runPipeline', '--task-queue', 'qanat', '--input', '{"pipeline": "pay"}'];

  beforeAll(async () => {
    chmodSync(top, 0o755);
    spawnSync('chown', ['-R', `${OWNER}:${OWNER}`, root]);
    // Root's own folders may be closed to these users, so they see Qanat and its programs at other paths.
    const bubblewrap = (await findBubblewrap(process.env))!;
    const programs = [process.execPath, bubblewrap, await findTemporal(process.env)];
    const folders = programs.map((program) => dirname(realpathSync(program)));
    const seen = [[REPO, 'repo'], ...folders.map((folder, at) => [dirname(folder), `program${at}`])];
    for (const [, name] of seen) mkdirSync(join(top, name!));
    const mounts = seen.flatMap(([path, name]) => ['--ro-bind', path!, join(top, name!)]);
    const PATH = [...folders.map((folder, at) => join(top, `program${at}`, folder.split('/').at(-1)!)), '/usr/bin'];
    as = (uid, ...argv) => {
      const user = ['setpriv', `--reuid=${uid}`, `--regid=${uid}`, '--clear-groups'];
      // Qanat needs no USER, but Temporal's CLI does.
      const env = [`PATH=${PATH.join(':')}`, `HOME=${top}`, ...(argv[0] === 'temporal' ? ['USER=someone'] : [])];
      const args = ['--dev-bind', '/', '/', ...mounts, ...user, 'env', '-i', ...env, ...argv];
      return promisify(execFile)(bubblewrap, args, { cwd: uid === OWNER ? root : top });
    };
    server = JSON.parse((await qanat('up', '--json')).stdout).data;
    await qanat('run', 'pay', '--id', 'paid');
    await qanat('run', 'ask', '--id', 'open', '--detach');
  });
  afterAll(() => qanat('down'));

  test('a scratch folder is removed, also with read-only folders in it', async () => {
    const { output } = JSON.parse((await qanat('run', 'lock', '--json')).stdout).data;
    expect(output).toContain(join(root, '.qanat/scratch'));
    await until(() => !existsSync(join(output, 'a')));
  });

  test("the other one can neither read, start nor stop a run, and the owner's plain client can", async () => {
    const requests = [['result', '-w', 'paid'], START, ['terminate', '-w', 'open']];
    const refused = await Promise.allSettled(requests.map((request) => temporal(OTHER, ...request)));
    expect(refused).toMatchObject(
      requests.map(() => ({ reason: { stderr: expect.stringMatching(/failed (reaching|connecting)/) } })),
    );
    expect(readFileSync(join(root, 'ledger'), 'utf8')).toBe('paid\n');

    const [read, started] = await Promise.all(requests.map((request) => temporal(OWNER, ...request)));
    expect([read!.stdout, started!.stdout]).toEqual(Array(2).fill(expect.stringContaining('salary')));
  });

  test('the Web UI answers only its owner, also one who connects from an IPv6 socket', async () => {
    const script = join(top, 'get.cjs');
    writeFileSync(
      script,
      `const { port, host } = new URL(process.argv[2]);
      require('http').get({ host: process.argv[3], port, headers: { host }, path: '/api/v1/namespaces' }, (reply) =>
        console.log(reply.resume().statusCode)).on('error', () => console.log('closed'));`,
    );
    const hasIpv6 = spawnSync('test', ['-e', '/proc/net/tcp6']).status === 0;
    for (const host of ['127.0.0.1', ...(hasIpv6 ? ['::ffff:127.0.0.1'] : [])]) {
      const replies = await Promise.all([OWNER, OTHER].map((uid) => as(uid, 'node', script, server.ui_url, host)));
      expect(replies.map(({ stdout }) => stdout)).toEqual(['200\n', 'closed\n']);
    }
  });
});

(process.platform === 'linux' ? describe : describe.skip)('a server in a private network', () => {
  const it = new EmbeddedProject(shell('greet', 'echo hello'));
  const record = () => JSON.parse(it.read('.qanat/server.json'));
  beforeAll(() => it.cli(['up']));

  test("has none of its own ports on the machine's network", () => {
    const network = (pid: number | string) => spawnSync('readlink', [`/proc/${pid}/ns/net`]).stdout.toString();
    expect(network(it.status.server!.pid)).toMatch(/^net:/);
    expect(network(it.status.server!.pid)).not.toBe(network(process.pid));
  });

  test.each<[string, OutgoingHttpHeaders, number]>([
    ['its own page', { 'sec-fetch-site': 'same-origin' }, 200],
    ['a tunnel', { host: 'localhost:9000', origin: 'http://localhost:9000' }, 200],
    ['a link on another site', { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document' }, 200],
    ['a site whose name points at this machine', { host: 'site.example', 'sec-fetch-site': 'same-origin' }, 403],
    ['a name that only starts like a local one', { host: 'localhost.site.example' }, 403],
    ["another site's script", { origin: 'https://site.example' }, 403],
    ['a page on another local port', { 'sec-fetch-site': 'same-site', 'sec-fetch-dest': 'empty' }, 403],
    ["another site's frame", { 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'iframe' }, 403],
  ])('the Web UI answers %s (%j) with %d', async (_, headers, status) => {
    const url = `${it.status.server!.uiUrl}/api/v1/namespaces/default/workflows`;
    expect(await new Promise((done) => get(url, { headers }, (reply) => done(reply.resume().statusCode)))).toBe(status);
  });

  test('takes the place of an open server and a worker that release 0.1.0 left running', async () => {
    await it.cli(['run', 'greet', '--id', 'earlier']);
    await it.cli(['down']);
    const { port, uiPort, folder } = record();
    const options = { binary: await findTemporal(process.env), folder: it.path('.qanat/server'), log: it.status.log };
    const server = await startServer({ ...options, port, uiPort });
    const daemon = markOf(spawn('sleep', ['120']).pid!);
    it.write({ '.qanat/server.json': JSON.stringify({ port, uiPort, folder, server, daemon }) });

    expect((await it.cli(['attach', 'earlier'])).stdout).toBe('hello\n');
    expect([server, daemon].map(isRunning)).toEqual([false, false]);
    expect(record()).toMatchObject({ port, uiPort, shared: false });
  });

  test('comes back on the same ports after kill -9 of its forwarder', async () => {
    const before = record();
    process.kill(before.forwarder.pid, 'SIGKILL');
    await until(() => record().server.pid !== before.server.pid);
    expect(await it.says('greet')).toBe('hello');
    expect(record()).toMatchObject({ port: before.port, uiPort: before.uiPort });
    expect(it.commandLines().filter((line) => line.includes('start-dev'))).toHaveLength(1);
  });
});
