import { ageInMs, type Cleaned, DEFAULT_AGE } from '../../client/clean.ts';
import { plural } from '../../common/text.ts';
import { connect } from '../../connect.ts';
import { dim, lines } from '../../render/text.ts';
import type { CliCommand } from '../command.ts';
import { listed } from '../output/ending.ts';

const REASONS: Record<Cleaned['kept'][number]['reason'], string> = {
  inbox: 'its result waits in the inbox',
  retried: 'a retry of it needs its history',
};

export default {
  examples: ['qanat clean', 'qanat clean --older-than 7d', 'qanat clean --older-than 0s --json'],
  declare: (command) =>
    command.option(
      '--older-than <duration>',
      'remove runs that ended, and cache entries that were last used, this long ago',
      DEFAULT_AGE,
    ),
  async run({ olderThan }) {
    const isEveryRun = ageInMs(olderThan) === 0;
    const cleaned = await (await connect()).clean({ olderThan });
    const { removed, kept, pending, cache_entries } = cleaned;
    const text = lines(
      removed.length > 0 ? `Removed ${plural(removed.length, 'run')}:` : 'Removed no runs.',
      ...listed(removed),
      kept.length > 0 && `Kept ${plural(kept.length, 'run')}:`,
      ...listed(kept.map(({ run_id, reason }) => `${run_id}: ${REASONS[reason]}`)),
      cache_entries > 0 && `Removed ${plural(cache_entries, 'file')} from the cache.`,
      pending.length > 0 &&
        dim(`The server is still deleting ${plural(pending.length, 'run')}. That can take a minute.`),
      removed.length + kept.length === 0 &&
        !isEveryRun &&
        dim(`No run ended more than ${olderThan} ago. To remove every closed run: qanat clean --older-than 0s`),
    );
    return { status: 'ok', data: cleaned, text: [text, '\n'] };
  },
} satisfies CliCommand<[{ olderThan: string }]>;
