/** Who is at the other end of a loopback connection. Linux only: it lists each TCP socket with its user. */
import { openSync, readSync } from 'node:fs';
import type { Socket } from 'node:net';
import { endianness } from 'node:os';
import { ignoreErrno } from './files.ts';

/** A table that changes while it is read may leave a socket out. */
const READS = 3;
const ESTABLISHED = '01';

/** Only a coding agent's sandbox has these arguments. */
export const CODING_AGENT_MARK = ['--setenv', 'QANAT_CODING_AGENT', '1'];

/** The tables keep showing the network in which they were opened, also to a process in another one. */
export function openSocketTables(): number[] {
  // A client may reach 127.0.0.1 from an IPv6 socket, as Java does.
  return ['tcp', 'tcp6'].flatMap((name) => ignoreErrno(['ENOENT'], () => openSync(`/proc/net/${name}`, 'r')) ?? []);
}

/** The uid of the process that made this IPv4 connection, and the inode of its socket. Undefined if it has closed its end. */
export function peerOf(socket: Socket, tables: number[]): { uid: number; inode: string } | undefined {
  const { remoteAddress, remotePort, localAddress, localPort } = socket;
  if (!remoteAddress || !remotePort || !localAddress || !localPort) return undefined;
  const [from, to] = [spellings(remoteAddress, remotePort), spellings(localAddress, localPort)];
  for (let read = 0; read < READS; read++) {
    for (const line of tables.flatMap((table) => readTable(table).split('\n'))) {
      const [, local = '', remote = '', state, , , , uid, , inode = '0'] = line.trim().split(/\s+/);
      // A socket that no process holds any more is listed as root's.
      if (from.includes(local) && to.includes(remote) && state === ESTABLISHED && inode !== '0')
        return { uid: Number(uid), inode };
    }
  }
  return undefined;
}

/** An address as the IPv4 table and the IPv6 table write it: words of 32 bits in the machine's byte order. */
function spellings(address: string, port: number): string[] {
  const hex = (bytes: number[]) => Buffer.from(bytes).toString('hex').toUpperCase();
  const word = (bytes: number[]) => hex(endianness() === 'LE' ? bytes.toReversed() : bytes);
  const plain = `${word(address.split('.').map(Number))}:${hex([port >> 8, port & 0xff])}`;
  return [plain, `${'0'.repeat(16)}${word([0, 0, 0xff, 0xff])}${plain}`];
}

function readTable(table: number): string {
  const buffer = Buffer.allocUnsafe(4096);
  let text = '';
  for (;;) {
    const length = readSync(table, buffer, 0, buffer.length, text.length);
    if (length === 0) return text;
    text += buffer.toString('latin1', 0, length);
  }
}
