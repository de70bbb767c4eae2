import type { RunProgress } from '../../client/inspect/progress.ts';
import type { RunStep } from '../../client/inspect/step-reducer.ts';
import { nest, type StepNode } from '../../common/step-paths.ts';
import { plural } from '../../common/text.ts';
import type { Wait } from '../../protocol/messages.ts';
import { duration, fit, widthOf } from '../../render/layout.ts';
import { waitText } from '../../render/sentences.ts';
import { cyan, dim, green, red, type Text, yellow } from '../../render/text.ts';
import { localTime } from './run.ts';

const BAR_COLUMNS = 20;
const MAX_ACTIVE_ROWS = 10;

const MARKS: Record<RunStep['state'], Text> = {
  running: cyan('▸'),
  ok: green('✓'),
  failed: red('✗'),
  skipped: dim('–'),
  cancelled: yellow('■'),
};

interface TreeOptions {
  columns: number;
  /** To fit in these, finished steps fold up and then the oldest are left out. */
  rows?: number;
  /** The last line that each running command has printed, by step. */
  lastLines?: ReadonlyMap<string, string>;
}

/** The steps of a run as indented lines. */
export function treeLines(
  { steps, active, waits = [] }: Pick<RunProgress, 'steps' | 'active' | 'waits'>,
  { columns, rows = Infinity, lastLines }: TreeOptions,
): Text[] {
  const now = Date.now();
  const roots = nest([...steps, ...active.slice(0, MAX_ACTIVE_ROWS)]);
  const waitLine = (wait: Wait, margin: string, name = '') => [
    margin,
    yellow(fit(`${name} ${waitText(wait, localTime)}`.trim(), columns - margin.length - 1)),
  ];
  const draw = ({ record, name, children }: StepNode<RunStep>, depth: number, folded: boolean): Text[] => {
    const margin = '  '.repeat(Math.min(depth, 10));
    const below = (text: string) => dim(`${margin}  `, fit(text, columns - margin.length - 3));
    const running = record.state === 'running';
    const lastLine = running && lastLines?.get(record.step);
    return [
      [margin, stepText(record, name, columns - margin.length - 1, now)],
      ...(running && record.items ? [below(bar(record.items) + rateText(record, now))] : []),
      ...waits.filter(({ step }) => step === record.step).map((wait) => waitLine(wait, `${margin}  `)),
      ...(lastLine ? [below(`│ ${lastLine}`)] : []),
      ...(folded && record.state === 'ok' ? [] : children.flatMap((child) => draw(child, depth + 1, folded))),
    ];
  };
  const more = active.length > MAX_ACTIVE_ROWS ? [dim(`  and ${active.length - MAX_ACTIVE_ROWS} more running`)] : [];
  // The run itself has no step, and an `undo` has none yet while it waits for its lock.
  const known = new Set([...steps, ...active].map(({ step }) => step));
  const others = waits.filter(({ step }) => !known.has(step)).map((wait) => waitLine(wait, '', wait.step || 'The run'));
  const drawAll = (folded: boolean) => [...roots.flatMap((root) => draw(root, 0, folded)), ...more, ...others];

  const whole = drawAll(false);
  if (whole.length <= rows) return whole;
  const short = drawAll(true);
  const hidden = short.length - rows + 1;
  return short.length <= rows ? short : [dim(`… ${plural(hidden, 'earlier line')}`), ...short.slice(hidden)];
}

/** One step on one line: its state, name, kind, label and duration. */
export function stepText(record: RunStep, name: string, columns: number, now = Date.now()): Text {
  const { state, kind, label, items, started, duration_ms } = record;
  const ms = state === 'running' && started !== undefined ? now - started : duration_ms;
  const count =
    items && state !== 'running'
      ? `${items.total === undefined ? plural(items.done, 'round') : `${items.done}/${items.total}`}, `
      : '';
  const time = state === 'skipped' ? 'skipped' : count + (record.cached ? 'cached' : duration(ms));
  const head = [MARKS[state], ' ', fit(name, Math.max(12, columns / 2)), ' ', dim(kind), ' '];
  const words = fit(label, Math.max(1, columns - widthOf(head) - time.length - 2));
  return [head, words && `${words} `, dim(` ${time}`)];
}

/** How far a loop is, how fast it goes and how long it will take. */
export function rateText({ items, started = Infinity }: RunStep, now = Date.now()): string {
  const { done = 0, total } = items ?? {};
  if (total === undefined) return `${plural(done, 'round')} so far`;
  const count = `${done.toLocaleString('en')}/${total.toLocaleString('en')}`;
  if (done === 0 || now <= started) return count;
  const perSecond = (done * 1000) / (now - started);
  const [rate, unit] = perSecond >= 0.1 ? [perSecond, 's'] : [perSecond * 60, 'min'];
  return `${count}, ${rate.toFixed(rate < 10 ? 1 : 0)}/${unit}, ${duration(((total - done) / perSecond) * 1000)} left`;
}

function bar({ done, total }: NonNullable<RunStep['items']>): string {
  if (total === undefined) return '';
  const filled = Math.floor((BAR_COLUMNS * done) / Math.max(1, total, done));
  return `${'█'.repeat(filled)}${'░'.repeat(BAR_COLUMNS - filled)} `;
}
