import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { DAEMON_SCRIPT, type Handover } from './control.ts';

/**
 * It holds the last line that the daemon sent. If the pipe closes and that line is not empty, the daemon died, and a
 * new one gets the line. The pause keeps a daemon that always crashes from restarting in a tight loop.
 */
const SCRIPT = `
while read -r line; do last=$line; done
[ -n "$last" ] || exit 0
sleep 1
printf '%s' "$last" | "$WATCHDOG_NODE" "$WATCHDOG_SCRIPT" $WATCHDOG_LABEL "$PWD" --revive
`;

/** A shell that waits on a pipe and starts the daemon again when it is killed, with the variables that it held. */
export class Watchdog {
  readonly #pipe: Socket;
  #last = '';
  #isWriting = false;

  constructor(root: string) {
    // What it will run is in its environment, so that `ps` does not show it as a second worker.
    const command = { WATCHDOG_NODE: process.execPath, WATCHDOG_SCRIPT: DAEMON_SCRIPT, WATCHDOG_LABEL: 'qanat worker' };
    const child = spawn('/bin/sh', ['-c', SCRIPT], {
      cwd: root,
      env: { ...process.env, ...command },
      detached: true,
      stdio: ['pipe', 'inherit', 'inherit'],
    });
    child.on('error', () => {}).unref();
    this.#pipe = (child.stdin as Socket).on('error', () => {});
  }

  remember(handover: Handover): void {
    const line = JSON.stringify(handover);
    if (line === this.#last) return;
    this.#last = line;
    // A shell reads slowly. While it is busy with one line, only the newest of the next is worth sending.
    if (!this.#isWriting) this.#write(line);
  }

  dismiss(): void {
    if (this.#pipe.writable) this.#pipe.end('\n');
  }

  #write(line: string): void {
    if (!this.#pipe.writable) return;
    this.#isWriting = true;
    this.#pipe.write(`${line}\n`, () => {
      this.#isWriting = false;
      if (this.#last !== line) this.#write(this.#last);
    });
  }
}
