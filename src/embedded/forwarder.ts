/**
 * The only way into the server's private network. This process runs there, as the server's parent, and holds two ports
 * of the machine's own network. It passes on the connections of the project's owner, and ends when the server does.
 */
import { spawn } from 'node:child_process';
import { createServer, type IncomingMessage, request, type ServerResponse } from 'node:http';
import { connect, type Server, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { isFromAnotherSite } from '../system/cross-site.ts';
import { peerOf } from '../system/peers.ts';
import { finderAt, isCodingAgentRunning } from './coding-agents.ts';
import type { ForwarderMessage, ForwarderReply } from './private-network.ts';

const LOOPBACK = '127.0.0.1';

const [toFinder = 0, fromFinder = 0, ...tables] = process.argv.slice(2).map(Number);
const isOutsideSandboxes = finderAt(toFinder, fromFinder);
const webUi = createServer(forwardRequest);

process.on('message', (message: ForwarderMessage, listener: Server) => {
  if (message.type === 'start') return startServer(message.argv);
  const { port } = message;
  // Too many connections at once are no reason to end.
  listener.on('error', () => {});
  listener.on('connection', async (socket) => {
    socket.on('error', () => {}).setNoDelay();
    if (!(await isOwners(socket))) socket.destroy();
    else if (message.type === 'ui') webUi.emit('connection', socket);
    else forwardConnection(socket, port);
  });
});
// Without a server there is nothing to wait for.
process.on('disconnect', process.exit);
process.send?.('ready', () => {});

function startServer([program, ...args]: string[]): void {
  process.removeAllListeners('disconnect');
  const server = spawn(program as string, args, { stdio: 'inherit' }).on('exit', () => process.exit());
  process.send?.({ server: server.pid as number, forwarder: process.pid } satisfies ForwarderReply, () => {});
}

/** Root can read the database anyway. */
async function isOwners(socket: Socket): Promise<boolean> {
  // This comes first: an agent that ends after it has no socket left to be found.
  const mayBeAgent = isCodingAgentRunning();
  const peer = peerOf(socket, tables);
  if (peer === undefined || peer.uid !== process.geteuid?.()) return peer?.uid === 0;
  return !mayBeAgent || isOutsideSandboxes(peer.inode);
}

/** This port speaks only HTTP/2 without TLS, which no browser does, so no web page can use it. */
function forwardConnection(client: Socket, port: number): void {
  const server = connect({ host: LOOPBACK, port, noDelay: true }).on('error', () => {});
  client.pipe(server).on('close', () => client.destroySoon());
  server.pipe(client).on('close', () => server.destroySoon());
}

function forwardRequest(incoming: IncomingMessage, outgoing: ServerResponse): void {
  if (isFromAnotherSite(incoming, ['localhost'])) {
    outgoing.writeHead(403, { 'content-type': 'text/plain' }).end('Open the address that `qanat up` prints.\n');
    return;
  }
  const { method, url: path, headers, socket } = incoming;
  const inner = request({ host: LOOPBACK, port: socket.localPort, method, path, headers }, (reply) => {
    outgoing.writeHead(reply.statusCode as number, { ...reply.headers, 'x-frame-options': 'SAMEORIGIN' });
    pipeline(reply, outgoing, () => {});
  });
  incoming.pipe(inner).on('error', () => outgoing.destroy());
  outgoing.on('close', () => outgoing.writableFinished || inner.destroy());
}
