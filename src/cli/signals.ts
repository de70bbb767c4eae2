import { constants } from 'node:os';
import type { Reply } from './output/reply.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** It ends the command by giving a reply, and lets it go on by giving none. */
type Handler = (signal: (typeof SIGNALS)[number]) => Reply | undefined;

/** The exit code of a process that the signal had ended. */
export const exitCodeOf = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

let handler: Handler = (signal) => ({ status: 'cancelled', data: {}, exit: exitCodeOf(signal) });

/** Replaces what Ctrl-C, SIGTERM and a lost terminal do from now on. */
export function onSignal(next: Handler): void {
  handler = next;
}

/** Resolves when a signal ends the command. */
export function interruption(): Promise<Reply> {
  return new Promise((resolve) => {
    for (const signal of SIGNALS)
      process.on(signal, () => {
        const reply = handler(signal);
        if (reply) resolve(reply);
      });
  });
}
