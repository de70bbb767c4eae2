/**
 * How commands talk to the daemon: one line of JSON each way, over the socket that is also its lock. The socket is
 * inside `.qanat/`, so only the project's owner can reach it. Every version must understand `hello` and `retire`.
 */
import { statSync } from 'node:fs';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { type Fault, QanatError } from '../common/errors.ts';
import type { Project } from '../project/project.ts';
import type { Settings } from '../project/settings.ts';
import type { ServerRecord } from '../project/state.ts';
import { packageFile, VERSION } from '../system/installation.ts';
import { reachHolder } from '../system/lock.ts';

export const DAEMON_SCRIPT = packageFile('dist/embedded/main.js');
/** Longer than the server may take to start, or the daemon to stop. */
const REPLY_TIMEOUT_MS = 70_000;

/** What a daemon holds only in memory and passes to the next one, which may be of another release: keep the keys. */
export interface Handover {
  variables: Settings['env'];
  /** `qanat up` asked for it, so it keeps running when idle. */
  pinned: boolean;
}

interface Exchanges {
  /** Start the server and the worker. The daemon then keeps running while this connection is open. */
  hello: { request: Handover & { build: string }; reply: { record?: ServerRecord; outdated?: true; fault?: Fault } };
  /** Give up the lock, leave the server running, and exit once the steps in flight are done. */
  retire: { request: { build?: string }; reply: { handover?: Handover } };
  /** Take a killed daemon's state. Its replacement sends this if a command has already started another daemon. */
  inherit: { request: Handover; reply: Record<string, never> };
}

export type Request = { [Type in keyof Exchanges]: { type: Type } & Exchanges[Type]['request'] }[keyof Exchanges];

export const lockFolder = (project: Project): string => join(project.stateDir, 'daemon');

/** Identifies the Qanat that is installed now. A rebuild counts as a new one. */
export function installedBuild(): string {
  return `${VERSION}+${statSync(DAEMON_SCRIPT).mtimeMs}`;
}

/** Undefined if there is no daemon, or it went away without answering. The caller closes the socket. */
export async function ask<Type extends keyof Exchanges>(
  project: Project,
  type: Type,
  request: Exchanges[Type]['request'],
): Promise<{ reply: Exchanges[Type]['reply']; socket: Socket } | undefined> {
  const socket = await reachHolder(lockFolder(project));
  if (!socket) return undefined;
  let late = false;
  socket.setTimeout(REPLY_TIMEOUT_MS, () => {
    late = true;
    socket.destroy();
  });
  socket.write(`${JSON.stringify({ type, ...request })}\n`);
  const reply = await receive<Exchanges[Type]['reply']>(socket);
  if (late) throw new QanatError('setup', 'The embedded worker does not answer. Run `qanat down` and try again.');
  return reply && { reply, socket: socket.setTimeout(0) };
}

/** The first message on a socket. Undefined if it closes without a whole one. */
export function receive<Message>(socket: Socket): Promise<Message | undefined> {
  return new Promise((resolve) => {
    socket.on('close', () => resolve(undefined)).on('end', () => socket.destroy());
    createInterface(socket)
      .on('error', () => resolve(undefined))
      .once('line', (line) => {
        try {
          resolve(JSON.parse(line));
        } catch {
          socket.destroy();
        }
      });
    socket.on('error', () => {});
  });
}
