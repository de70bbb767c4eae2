/** What commands say to the daemon, over its socket. Every version must understand `hello` and `retire`. */
import { statSync } from 'node:fs';
import type { Socket } from 'node:net';
import type { Fault } from '../common/errors.ts';
import { exchange } from '../project/daemon-socket.ts';
import type { Project } from '../project/project.ts';
import type { ServerRecord } from '../project/state.ts';
import type { Variables } from '../project/variables.ts';
import { packageFile, VERSION } from '../system/installation.ts';

export const DAEMON_SCRIPT = packageFile('dist/worker-bundle/daemon.js');

/** What a daemon holds only in memory and passes to the next one, which may be of another release: keep the keys. */
export interface Handover {
  /** For open runs of format 1. In a `hello`, those of the command. */
  variables: Variables;
  /** Those of `qanat up`. Absent in format 1, as is `terminals`. */
  worker?: Variables;
  /** Those that runs were launched with, by id. */
  terminals?: Record<string, Variables>;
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

/** Identifies the Qanat that is installed now. A rebuild counts as a new one. */
export function installedBuild(): string {
  return `${VERSION}+${statSync(DAEMON_SCRIPT).mtimeMs}`;
}

/** Undefined if there is no daemon, or it went away without answering. The caller closes the socket. */
export function ask<Type extends keyof Exchanges>(
  project: Project,
  type: Type,
  request: Exchanges[Type]['request'],
): Promise<{ reply: Exchanges[Type]['reply']; socket: Socket } | undefined> {
  return exchange(project, { type, ...request });
}
