/** The options of `run` and `retry` that are fields of the request. */
import { type Command, InvalidArgumentError } from 'commander';
import type { RunOptions } from '../../protocol/request.ts';
import { positiveInteger } from '../command.ts';

export type RunFlags = { model?: string; maxCost?: number; sample?: number };

export function declareRunOptions(command: Command): Command {
  return command
    .option('--model <name>', 'use this model of qanat.yaml in place of `default`')
    .option('--max-cost <usd>', "a cost cap for this run; the project's cap still applies", dollars)
    .option(
      '--sample <n>',
      'run the first n items of the first for_each, project the cost of all, and stop',
      positiveInteger,
    );
}

export function runOptionsOf({ model, maxCost, sample }: RunFlags): RunOptions {
  return { model, max_cost_usd: maxCost, sample };
}

function dollars(text: string): number {
  const usd = /^\d*\.?\d+$/.test(text) ? Number(text) : 0;
  if (usd === 0) throw new InvalidArgumentError('Expected US dollars above 0, such as 2 or 0.50.');
  return usd;
}
