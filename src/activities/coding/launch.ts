import { existsSync, mkdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { type Bounds, homeFolder } from '../sandbox/bounds.ts';
import { NETWORK_VARIABLES, variablesNamed } from '../sandbox/environment.ts';
import { commandFor } from '../shell/launch.ts';
import type { Start } from './define.ts';
import type { Coder } from './resolve.ts';

interface Launch extends Omit<Start, 'entry'> {
  prompt: string;
  timeoutMs: number;
  idempotencyKey: string;
}

/**
 * The command that runs a coding agent. It uses its real state folder, and never a copy: a login's refresh token works
 * only once, so a copy would log its user out.
 */
export function codingCommand(coder: Coder, launch: Launch, bounds: Bounds): ReturnType<typeof commandFor> {
  const { agent, entry, program, env } = coder;
  const { folders, variables, settings } = agent.state(homeFolder(bounds.settings), env);
  for (const folder of folders) mkdirSync(folder, { recursive: true, mode: 0o700 });
  const network = variablesNamed(bounds.settings, NETWORK_VARIABLES);
  const real = realpathSync(program);
  const readable = [
    // A program from npm needs the packages beside it.
    /^.*?\/node_modules(?=\/)/.exec(real)?.[0] ?? real,
    ...folders.flatMap((folder) => settings.map((name) => join(folder, name))),
    ...Object.values(network).filter((value) => value.startsWith('/')),
  ];
  const opened = { writable: folders, readable: readable.filter(existsSync) };
  const { prompt: stdin, timeoutMs, idempotencyKey } = launch;
  const argv = [real, ...agent.args({ ...launch, entry })];
  const command = { argv, stdin, timeoutMs, env: variables, secrets: { ...network, ...env } };
  return commandFor(command, { ...bounds, untrusted: true, codingAgent: opened }, idempotencyKey);
}
