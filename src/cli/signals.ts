import { constants } from 'node:os';
import type { CommandOutput } from './output/command-output.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** It ends the command by returning its output, and lets it go on by returning nothing. */
type Handler = (signal: (typeof SIGNALS)[number]) => CommandOutput | undefined;

/** The exit code of a process that the signal had ended. */
export const exitCodeOf = (signal: NodeJS.Signals): number => 128 + constants.signals[signal];

let handler: Handler = (signal) => ({ status: 'cancelled', data: {}, exit: exitCodeOf(signal) });

/** Replaces what Ctrl-C, SIGTERM and a lost terminal do from now on. */
export function onSignal(next: Handler): void {
  handler = next;
}

/** Resolves when a signal ends the command. */
export function interruption(): Promise<CommandOutput> {
  return new Promise((resolve) => {
    for (const signal of SIGNALS)
      process.on(signal, () => {
        const output = handler(signal);
        if (output) resolve(output);
      });
  });
}
