import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { pipeline } from 'node:stream';
import { findBubblewrap } from '../../dist/system/programs/find.js';
import { CLI, REPO, type TestProject } from '../support/project.ts';

/** A worker with an empty home folder, only these variables, and no network but Temporal and the port of a model. */
export async function startOfflineWorker(p: TestProject, modelPort: number, variables: Record<string, string>) {
  const [home, sockets] = ['home', 'sockets'].map((name) => mkdtempSync(join(tmpdir(), `qanat-${name}-`)));
  const { TEMPORAL_ADDRESS, QANAT_TASK_QUEUE } = p.env;
  const ports = [modelPort, Number(TEMPORAL_ADDRESS!.split(':').at(-1))];
  const relays = ports.map((port) =>
    createServer((socket) => pipeline(socket, connect({ port, host: '127.0.0.1', noDelay: true }), socket, () => {}))
      .listen(`${sockets}/${port}`)
      .unref(),
  );
  const bubblewrap = (await findBubblewrap(process.env))!;
  const PATH = [dirname(bubblewrap), dirname(process.execPath), '/usr/bin', '/bin'].join(':');
  const inside = [process.execPath, `${REPO}/test/coding/offline-worker.mjs`, CLI, sockets, ...ports.map(String)];
  const holder = spawn(bubblewrap, ['--dev-bind', '/', '/', '--unshare-net', '--', ...inside], {
    cwd: p.root,
    env: { PATH, HOME: home, TEMPORAL_ADDRESS, QANAT_TASK_QUEUE, ...variables },
  });
  const pids = createInterface(holder.stdout)[Symbol.asyncIterator]();
  return {
    home,
    /** `kill -9`. The next worker starts at once. */
    crash: async () => process.kill(Number((await pids.next()).value), 'SIGKILL'),
    async close() {
      holder.stdin.end();
      await once(holder, 'exit');
      for (const relay of relays) relay.close();
      for (const folder of [home, sockets]) rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}
