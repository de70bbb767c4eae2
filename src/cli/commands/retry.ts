import type { Json } from '../../common/json.ts';
import { connect } from '../../connect.ts';
import { type CliCommand, repeated } from '../command.ts';
import { readJson, splitPair } from '../launch/input.ts';
import { declareLaunch, type LaunchOptions, launch } from '../launch/start-run.ts';
import { declareWatch } from '../watch/follow-run.ts';

export default {
  examples: [
    'qanat retry nightly-42',
    "qanat retry nightly-42 --from 'steps[2]'",
    `qanat retry nightly-42 --set 'steps[3]={"sent": true}'`,
  ],
  declare(command) {
    command
      .argument('<run>', 'the id of a run that has ended')
      .option('--from <step>', 'run this step, and all after it, again')
      .option('--set <step=json>', 'take this as the result of a step', repeated);
    declareWatch(declareLaunch(command));
  },
  async run(id, options) {
    const set = Object.fromEntries((options.set ?? []).map(readResult));
    const qanat = await connect();
    return launch(qanat, options, (start) => qanat.retry(id, { ...start, from: options.from, set }));
  },
} satisfies CliCommand<[string, LaunchOptions & { from?: string; set?: string[] }]>;

/** A label may have `=` in it too, so the JSON starts at the first `=` that a JSON value can follow. */
function readResult(pair: string): [string, Json] {
  const [, label, value] = /^(.+?)=(\s*(?:[[{"].*|[-\d.eE+]+|true|false|null)\s*)$/s.exec(pair) ?? [];
  const [step, json] = label && value ? [label, value] : splitPair(pair, '--set', 'STEP=JSON');
  return [step, readJson(json, `The result for ${step} (a text needs its double quotes)`)];
}
