import { createInterface } from 'node:readline';
import type { RetryChanges } from '../../client/retry.ts';
import type { Fault } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { connect } from '../../connect.ts';
import { yellow } from '../../render/text.ts';
import { type CliCommand, repeated } from '../command.ts';
import { readJson, splitPair } from '../launch/input.ts';
import { declareRunOptions, type RunFlags, runOptionsOf } from '../launch/run-options.ts';
import { declareLaunch, type LaunchOptions, launch } from '../launch/start-run.ts';
import { isTerminal, say } from '../output/streams.ts';
import { declareWatch } from '../watch/follow-run.ts';

type Options = LaunchOptions &
  RunFlags & { from?: string; keep?: string[]; set?: string[]; dryRun?: boolean; json?: boolean };

export default {
  examples: [
    'qanat retry nightly-42',
    "qanat retry nightly-42 --from 'steps[2]'",
    'qanat retry nightly-42 --keep all',
    `qanat retry nightly-42 --set 'steps[3]={"sent": true}'`,
  ],
  declare(command) {
    command
      .argument('<run>', 'the id of a run, or of any retry of it')
      .option('--from <step>', 'run this step and what follows again, and keep all before it')
      .option('--keep <step>', 'take the old result of a step that is out of date; `all` for every such step', repeated)
      .option('--set <step=json>', 'take this as the result of a step', repeated)
      .option('--dry-run', 'show what would be reused and what would run, and run nothing');
    declareWatch(declareLaunch(declareRunOptions(command)));
  },
  async run(id, options) {
    const { from, keep } = options;
    const set = Object.fromEntries((options.set ?? []).map(readResult));
    const given = { from, keep, set, ...runOptionsOf(options) };
    const qanat = await connect();
    if (options.dryRun) return (await import('../launch/retry-dry-run.ts')).retryDryRun(qanat, id, given);

    const canAsk = process.stdin.isTTY && isTerminal(process.stderr) && !options.json && !options.events;
    let next: { id: string; changes: RetryChanges; options: Options } = { id, changes: given, options };
    for (;;) {
      const { id: retried, changes } = next;
      const output = await launch(qanat, next.options, (start) => qanat.retry(retried, { ...start, ...changes }));
      const { error, run_id, usage } = output.data as { error?: Fault; run_id: string; usage?: unknown };
      const choice = canAsk && error?.stale && (await askWhatToDo(error.message, error.stale));
      if (!choice) return output;
      await output.after?.(true);
      // A run that was admitted has used up its id. One that was refused is needed once more, for its options.
      next = { id: run_id, changes: choice, options: { ...options, id: usage ? undefined : options.id } };
    }
  },
} satisfies CliCommand<[string, Options]>;

/** Gives nothing if the person wants to stop. */
async function askWhatToDo(message: string, stale: NonNullable<Fault['stale']>): Promise<RetryChanges | undefined> {
  say([yellow('? '), message.split('\n')[0]]);
  const keeping = stale.keep === 'all' ? 'keep all old results' : 'keep the old result';
  say(`  again: run ${stale.from} and what follows again\n  keep:  ${keeping}\n  Anything else stops.`);
  const typed = createInterface({ input: process.stdin, terminal: false });
  const { value = '' } = await typed[Symbol.asyncIterator]().next();
  typed.close();
  const answer = value.trim().toLowerCase();
  if (answer === 'a' || answer === 'again') return { from: stale.from };
  return answer === 'k' || answer === 'keep' ? { keep: [stale.keep] } : undefined;
}

/** A label may have `=` in it too, so the JSON starts at the first `=` that a JSON value can follow. */
function readResult(pair: string): [string, Json] {
  const [, label, value] = /^(.+?)=(\s*(?:[[{"].*|[-\d.eE+]+|true|false|null)\s*)$/s.exec(pair) ?? [];
  const [step, json] = label && value ? [label, value] : splitPair(pair, '--set', 'STEP=JSON');
  return [step, readJson(json, `The result for ${step} (a text needs its double quotes)`)];
}
