import { type Command, InvalidArgumentError } from 'commander';
import type { CommandOutput } from './output/command-output.ts';

/** What each file in commands/ exports as its default. `--json` and `--help` are added for it. */
export interface CliCommand<Args extends unknown[] = never> {
  /** Command lines for `--help`. */
  examples: string[];
  /** Adds its arguments and options. */
  declare?(command: Command): void;
  /** Gets the arguments in order, then the options. It reports a mistake by throwing a `QanatError`. */
  run(...args: Args): Promise<CommandOutput>;
}

/** Parses an option that may be given many times. */
export const repeated = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function positiveInteger(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Expected a whole number above 0.');
  return Number(text);
}
