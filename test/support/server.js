// One real Temporal server for all test files, tuned as the embedded one is.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort, startServer } from '../../dist/embedded/server.js';
import { endProcess } from '../../dist/system/processes.js';
import { findBubblewrap, findTemporal } from '../../dist/system/programs/find.js';

export default async function startSharedServer() {
  // Both may have to be installed, which is not to count against the first test that needs them.
  const binary = await findTemporal(process.env);
  await findBubblewrap(process.env);

  const folder = mkdtempSync(join(tmpdir(), 'qanat-server-'));
  const port = await freePort();
  const server = await startServer({ binary, folder, log: join(folder, 'log'), port });
  process.env.QANAT_TEST_ADDRESS = `127.0.0.1:${port}`;

  // The server is detached, so Ctrl-C would not reach it.
  const kill = () => void endProcess(server, 0);
  process.once('exit', kill);
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));

  globalThis.temporalServer = {
    async stop() {
      await endProcess(server, 0);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
