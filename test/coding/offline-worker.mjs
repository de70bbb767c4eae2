// Runs in a network namespace of its own. It passes the given ports on to Unix sockets in the given folder, and keeps a
// worker running, whose pid it prints. So a real coding agent can reach the test's servers and nothing else.
import { spawn } from 'node:child_process';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const [cli, folder, ...ports] = process.argv.slice(2);
for (const port of ports) {
  const relay = (socket) => pipeline(socket, connect(`${folder}/${port}`), socket, () => {});
  createServer({ noDelay: true }, relay).listen(port, '127.0.0.1');
}

let worker;
function startWorker() {
  worker = spawn(process.execPath, [cli, 'worker'], { stdio: 'ignore' }).on('exit', startWorker);
  console.log(worker.pid);
}
startWorker();
process.stdin.resume().on('end', () => {
  worker.kill('SIGKILL');
  process.exit();
});
