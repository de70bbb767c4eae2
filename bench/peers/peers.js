// Starts each peer: its server, with the settings that it comes with, and its application.
import { execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chownSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../dist/embedded/server.js';
import { here, run } from '../lab.js';

/** PostgreSQL does not run as root. */
const NOBODY = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

async function startServer(lab, program, args, options, isUp) {
  const server = spawn(program, args, { stdio: 'ignore', ...options });
  const exited = once(server, 'exit');
  lab.defer(() => server.kill('SIGINT') && exited);
  while (!(await isUp().catch(() => false))) {
    if (server.exitCode !== null) throw new Error(`${program} exited with code ${server.exitCode}.`);
    await sleep(100);
  }
}

async function postgres(lab) {
  const bin = (name) => join(execFileSync('pg_config', ['--bindir'], { encoding: 'utf8' }).trim(), name);
  const [cwd, port] = [lab.folder(), String(await freePort())];
  if (NOBODY.uid) chownSync(cwd, NOBODY.uid, NOBODY.gid);
  const options = { cwd, env: { HOME: cwd }, ...NOBODY };
  await run(bin('initdb'), ['-D', 'data', '-U', 'bench', '-A', 'trust', '-E', 'UTF8'], options);
  const isUp = () => run(bin('pg_isready'), ['-h', '127.0.0.1', '-p', port, '-U', 'bench']);
  await startServer(lab, bin('postgres'), ['-D', 'data', '-h', '127.0.0.1', '-p', port, '-k', cwd], options, isUp);
  return [`postgresql://bench@127.0.0.1:${port}/dbos`];
}

async function restateServer(lab) {
  const cwd = lab.folder();
  const [ingress, admin] = ['http://127.0.0.1:8080', 'http://127.0.0.1:9070'];
  const program = here(
    `peers/node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
  );
  const env = { HOME: cwd, DO_NOT_TRACK: '1', RESTATE_BIND_IP: '127.0.0.1' };
  await startServer(lab, program, [], { cwd, env }, async () => (await fetch(`${admin}/deployments`)).ok);
  return [String(await freePort()), ingress, admin];
}

class Peer {
  #waiting = new Map();

  constructor(lab, file, args) {
    Object.assign(this, { lab, file, args, root: lab.folder() });
  }

  async start() {
    const env = { PATH: process.env.PATH, HOME: this.root, RESTATE_LOGGING: 'ERROR', NODE_NO_WARNINGS: '1' };
    const stdio = ['ignore', 'ignore', 'inherit', 'ipc'];
    this.app = this.lab.spawn([here(`peers/${this.file}`), ...this.args], { cwd: this.root, env, stdio });
    await once(this.app, 'message');
    this.app.on('message', ({ id, outputs }) => this.#waiting.get(id)(outputs));
    return this;
  }

  /** Gives the commands' outputs as numbers. */
  async run(commands, width, job = { id: randomUUID() }) {
    this.app.send({ commands, width, ...job });
    return (await new Promise((resolve) => this.#waiting.set(job.id, resolve))).map(Number);
  }

  /** Runs one command. Once `begun` resolves, it kills the application with SIGKILL and starts it again. */
  async runThroughKill(command, begun) {
    const id = randomUUID();
    void this.run([command], 1, { id });
    await begun();
    this.app.kill('SIGKILL');
    await once(this.app, 'exit');
    await this.start();
    await this.run([command], 1, { id, isResumed: true });
  }
}

export async function startPeers(lab) {
  return {
    DBOS: await new Peer(lab, 'dbos.js', await postgres(lab)).start(),
    Restate: await new Peer(lab, 'restate.js', await restateServer(lab)).start(),
    'LangGraph.js': await new Peer(lab, 'langgraph.js', []).start(),
  };
}
