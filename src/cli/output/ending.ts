import { plural, shellWord } from '../../common/text.ts';
import { itemLabel } from '../../dsl/analysis/label.ts';
import type { CacheReport, ClosedRun, Sample } from '../../protocol/result.ts';
import { dollars, fit, spendText } from '../../render/layout.ts';
import { dim, type Text, yellow } from '../../render/text.ts';
import { retryAdvice } from './fault.ts';

const MAX_LISTED = 10;

/** What a closed run dropped, spent and changed. It is shown beside its result or error. */
export function endingText({ status, data }: ClosedRun): Text[] {
  const { run_id, dropped = [], failed_undos = [], usage, reused } = data;
  const sample = 'sample' in data ? data.sample : undefined;
  const spend = usage && spendText(usage);
  const models = Object.entries(usage?.models ?? {});
  const files = [...new Set(usage?.steps.flatMap((step) => step.files_modified))];
  return [
    dropped.length > 0 && yellow(`Dropped ${plural(dropped.length, 'item')}:`),
    ...listed(
      dropped.map(({ step, item, label = itemLabel(item), error }) => `${step} (${fit(label, 60)}): ${error.message}`),
    ),
    status === 'ok' &&
      dropped.length > 0 &&
      !sample && [dim('To try them again: '), `qanat retry ${shellWord(run_id)}`],
    failed_undos.length > 0 && yellow(`${plural(failed_undos.length, 'undo')} failed:`),
    ...listed(failed_undos.map(({ step, message }) => `${step}: ${message}`)),
    reused !== undefined && dim(`Reused ${plural(reused, 'finished step')}.`),
    ...cacheText(data),
    files.length > 0 && `Agents changed ${plural(files.length, 'file')}:`,
    ...listed(files),
    spend && dim(`Usage: ${spend}`),
    ...(models.length > 1 ? models : []).map(([name, part]) =>
      dim(`  ${name}: ${spendText(part) ?? 'no token count'}`),
    ),
    ...(sample ? sampleText(sample, run_id) : []),
    status === 'cancelled' && [yellow('Cancelled. '), retryAdvice(run_id)],
  ];
}

function sampleText({ step, items, total, projected_cost_usd: usd }: Sample, runId: string): Text[] {
  const cost = usd === null ? 'unknown' : dollars(usd);
  return [
    yellow(`Sampled ${items.toLocaleString('en')} of ${plural(total, 'item')} at ${step}, and ran nothing after it.`),
    usd !== 0 && `Projected cost with all items: ${cost}`,
    [dim('To run the rest, reusing these: '), `qanat retry ${shellWord(runId)}`],
  ];
}

function cacheText({ cached, saved, not_cached }: CacheReport): Text[] {
  const saving = saved && spendText(saved);
  return [
    cached !== undefined && dim(`${plural(cached, 'step')} cached.`),
    saving && dim(`Saved by the cache: ${saving}`),
    not_cached &&
      yellow(`${plural(not_cached.count, 'result')} not put into the cache. ${not_cached.step}: ${not_cached.reason}`),
  ];
}

export function listed(items: string[]): Text[] {
  const rest = items.length - MAX_LISTED;
  return [
    ...items.slice(0, MAX_LISTED).map((item) => `  ${fit(item, 160)}`),
    rest > 0 && dim(`  and ${rest.toLocaleString('en')} more; --json lists them all`),
  ];
}
