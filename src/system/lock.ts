/**
 * A lock that is released when its holder dies. It is a folder of numbered Unix sockets, and the process that listens on
 * the highest number holds it. To take over from a dead holder, a process links the next number, which only one can do.
 * Replacing the dead socket would not be safe, because two processes could do that at once.
 */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, linkSync, mkdirSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { codeOf } from './files.ts';

/** A socket's whole path must fit in 104 bytes on macOS and 108 on Linux. */
const MAX_FOLDER_BYTES = 80;

/** Takes the lock, until the server is closed. Undefined if another process holds it. */
export async function tryLock(folder: string, onConnection: (socket: Socket) => void): Promise<Server | undefined> {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const last = highest(folder);
  const holder = await connectTo(folder, last);
  holder?.destroy();
  if (holder) return undefined;

  // It listens before it takes its number, or another process could see the socket and think that it is dead.
  const temporary = `new-${randomBytes(6).toString('hex')}`;
  const server = createServer({ allowHalfOpen: true }, onConnection);
  await withShortPath(folder, (short) => once(server.listen(join(short, temporary)), 'listening'));
  let won = false;
  try {
    linkSync(join(folder, temporary), join(folder, String(last + 1)));
    won = highest(folder) === last + 1;
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  } finally {
    rmSync(join(folder, temporary));
    if (!won) server.close();
  }
  if (!won) return undefined;
  rmSync(join(folder, String(last)), { force: true });
  return server;
}

/** A connection to the process that holds the lock, if one does. */
export function reachHolder(folder: string): Promise<Socket | undefined> {
  return connectTo(folder, highest(folder));
}

function highest(folder: string): number {
  return existsSync(folder) ? Math.max(0, ...readdirSync(folder).map(Number).filter(Number.isInteger)) : 0;
}

async function connectTo(folder: string, number: number): Promise<Socket | undefined> {
  if (number === 0) return undefined;
  return withShortPath(folder, async (short) => {
    const socket = connect(join(short, String(number)));
    try {
      await once(socket, 'connect');
      return socket;
    } catch (error) {
      if (['ECONNREFUSED', 'ECONNRESET', 'ENOENT', 'ENOTSOCK'].includes(codeOf(error) ?? '')) return undefined;
      throw error;
    }
  });
}

async function withShortPath<T>(folder: string, use: (short: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(folder) <= MAX_FOLDER_BYTES) return use(folder);
  // Not TMPDIR, which may be just as long.
  const linkFolder = mkdtempSync('/tmp/qanat-');
  try {
    symlinkSync(folder, join(linkFolder, 'to'));
    return await use(join(linkFolder, 'to'));
  } finally {
    rmSync(linkFolder, { recursive: true });
  }
}
