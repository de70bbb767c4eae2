/** The daemon's process: `main.js qanat worker ROOT [--revive]`, with a `Handover` on stdin. */
import { text } from 'node:stream/consumers';
import { messageOf } from '../common/errors.ts';
import { readServerRecord } from '../project/state.ts';
import { ask, type Handover } from './control.ts';
import { Daemon } from './daemon.ts';
import { log } from './log.ts';
import { Watchdog } from './watchdog.ts';

async function main(root: string, isRestart: boolean): Promise<void> {
  const handover: Handover = JSON.parse((await text(process.stdin)) || '{"variables":{},"pinned":false}');
  const daemon = new Daemon(root, handover);
  // `qanat down`, or the removal of the project, may have happened since the last daemon was killed.
  const isUnwanted = () => isRestart && !readServerRecord(daemon.project)?.server;
  if (isUnwanted()) return;
  if (!(await daemon.lock())) return void (await ask(daemon.project, 'inherit', handover));
  if (isUnwanted()) return;
  await daemon.start();
  await daemon.watch(new Watchdog(root));
}

// A full disk must not end the daemon through its log.
process.stderr.on('error', () => {});
try {
  await main(process.cwd(), process.argv.at(-1) === '--revive');
  process.exit(0);
} catch (error) {
  log(messageOf(error));
  process.exit(1);
}
