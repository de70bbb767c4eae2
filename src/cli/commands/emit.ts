import { connect } from '../../connect.ts';
import { dim } from '../../render/text.ts';
import type { CliCommand } from '../command.ts';
import { declareInput, type InputOptions, readInput } from '../launch/input.ts';
import { say } from '../output/streams.ts';
import { NO_WORKER_AFTER_MS, noWorkerText } from '../watch/follow-run.ts';

export default {
  examples: [
    'qanat emit TicketAssigned -i ticket_id=T-7',
    `qanat emit TicketAssigned --input-json '{"priority": 3}' --key T-7`,
  ],
  declare(command) {
    declareInput(command.argument('<type>', 'the type of the event, as triggers and wait steps name it'));
    command.option('--id, --key <key>', 'wakes the wait steps with this key; triggers take each key once');
  },
  async run(type, options) {
    const { input, input_text } = await readInput(options);
    const qanat = await connect();
    const emitted = await qanat.emit(type, input, { input_text, key: options.key, waitMs: NO_WORKER_AFTER_MS });
    const { run_ids, failures, woken, duplicate, pending } = emitted;
    const data = { run_id: run_ids[0], ...emitted };
    const text = run_ids.map((id) => `${id}\n`);
    for (const id of woken) say(`Woke the run ${id}.`);
    if (duplicate && woken.length === 0) say(dim('This event was emitted before, and starts nothing again.'));
    if (pending) say(await noWorkerText(qanat, 'The event is kept until one does.'));
    else if (run_ids.length + failures.length + woken.length === 0)
      say(`No trigger takes this ${type} event, and no run waits for it yet.`);

    const [first] = failures;
    if (!first) return { status: run_ids.length > 0 || pending ? 'started' : 'ok', data, text };
    const error = { kind: first.error.kind, message: failures.map((failure) => failure.error.message).join('\n') };
    // The failures are handed over here, so the inbox need not hold them too.
    const after = async () => void (await Promise.allSettled(failures.map(({ run_id }) => qanat.acknowledge(run_id))));
    return { status: 'error', data: { ...data, error }, text, after };
  },
} satisfies CliCommand<[string, InputOptions & { key?: string }]>;
