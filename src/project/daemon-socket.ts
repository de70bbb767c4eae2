/**
 * The way to the embedded worker's daemon: one line of JSON each way, over the socket that is also its lock. The socket
 * is inside `.qanat/`, so only the project's owner can reach it.
 */
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { QanatError } from '../common/errors.ts';
import { reachHolder } from '../system/lock.ts';
import type { Project } from './project.ts';

/** Longer than the server may take to start, or the daemon to stop. */
const REPLY_TIMEOUT_MS = 70_000;

export const lockFolder = (project: Project): string => join(project.stateDir, 'daemon');

/** Undefined if there is no daemon, or it went away without answering. The caller closes the socket. */
export async function exchange<Reply>(
  project: Project,
  request: object,
): Promise<{ reply: Reply; socket: Socket } | undefined> {
  const socket = await reachHolder(lockFolder(project));
  if (!socket) return undefined;
  let late = false;
  socket.setTimeout(REPLY_TIMEOUT_MS, () => {
    late = true;
    socket.destroy();
  });
  socket.write(`${JSON.stringify(request)}\n`);
  const reply = await receive<Reply>(socket);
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
