/**
 * Temporal's development server has no authentication, and opens seven ports. So where bubblewrap works it runs in a
 * network namespace of its own, and only forwarder.ts can reach it.
 */
import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync } from 'node:fs';
import { createServer } from 'node:net';
import { promisify } from 'node:util';
import { packageFile } from '../system/installation.ts';
import { openSocketTables } from '../system/peers.ts';
import { startFinder } from './coding-agents.ts';

/** A port comes with its listening socket. The server uses the same number inside. */
export type ForwarderMessage = { type: 'grpc' | 'ui'; port: number } | { type: 'start'; argv: string[] };
/** Process ids. */
export type ForwarderReply = { server: number; forwarder: number };

const FORWARDER_SCRIPT = packageFile('dist/embedded/forwarder.js');
/** It keeps nothing, so a small heap costs no time. */
const NODE_FLAGS = ['--max-semi-space-size=1', '--v8-pool-size=1'];

/** Runs `argv` behind the forwarder. It gets the three streams of `options.stdio`. */
export async function spawnPrivately(
  bubblewrap: string,
  argv: string[],
  ports: { grpc: number; ui?: number },
  options: SpawnOptions & { stdio: unknown[] },
): Promise<{ child: ChildProcess; pids: ForwarderReply }> {
  const tables = openSocketTables();
  const finder = startFinder();
  const files = [finder.stdin, finder.stdout, ...tables];
  const forwarder = [process.execPath, ...NODE_FLAGS, FORWARDER_SCRIPT, ...files.map((_, at) => String(3 + at))];
  const child = spawn(bubblewrap, ['--dev-bind', '/', '/', '--unshare-net', '--', ...forwarder], {
    ...options,
    stdio: [...options.stdio, ...files, 'ipc'] as SpawnOptions['stdio'],
  });
  for (const table of tables) closeSync(table);
  // The finder ends when the forwarder, which now has the only other end of its stdin, does.
  for (const stream of [finder.stdin, finder.stdout]) stream.destroy();

  const start = async () => {
    // Node accepts connections on a socket as soon as it arrives, and they are lost if nothing handles them yet.
    await once(child, 'message');
    for (const type of ['grpc', 'ui'] as const) if (ports[type]) await handOver(child, { type, port: ports[type] });
    child.send({ type: 'start', argv } satisfies ForwarderMessage);
    return (await once(child, 'message'))[0] as ForwarderReply;
  };
  const ended = once(child, 'exit').then(() => Promise.reject(new Error('its forwarder ended')));
  try {
    return { child, pids: await Promise.race([start(), ended]) };
  } catch (error) {
    child.stdin?.destroy();
    throw error;
  } finally {
    if (child.connected) child.disconnect();
  }
}

async function handOver(child: ChildProcess, message: ForwarderMessage & { port: number }): Promise<void> {
  const listener = createServer((socket) => socket.destroy());
  await once(listener.listen(message.port, '127.0.0.1'), 'listening');
  await promisify((done: (error: Error | null) => void) => child.send(message, listener, done))().finally(() =>
    listener.close(),
  );
}
