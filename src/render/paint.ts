import { patternOf } from '../common/step-paths.ts';
import type { StepRecord } from '../protocol/records.ts';
import { duration, fit } from './layout.ts';
import { boxesOf, LINE_COLUMNS, type Picture } from './picture.ts';

type PaintedStep = Pick<StepRecord, 'step' | 'state' | 'label' | 'named' | 'items'> & {
  file?: string;
  duration_ms: number;
};

/** A box in a loop stands for many items. It takes the first of these states that any of them has. */
const STATE_ORDER: PaintedStep['state'][] = ['running', 'failed', 'cancelled', 'ok', 'skipped'];

/** Gives each box the state and the time of its step. */
export function paint(picture: Picture, steps: PaintedStep[]): Picture {
  const boxes = boxesOf(picture);
  const drawn = new Set(boxes.map(({ step }) => step?.path));
  const groups = new Map<string, PaintedStep[]>();
  for (const record of steps) {
    const looped = patternOf(record.step);
    const path = drawn.has(looped) ? looped : looped.replace(/_task_\d+$/, '_task_*');
    if (!groups.get(path)?.push(record)) groups.set(path, [record]);
  }
  for (const box of boxes) {
    const { step } = box;
    if (step === undefined) continue;
    const own = groups.get(step.path)?.filter(({ file }) => file === undefined || file === step.file) ?? [];
    // Outside loops, several records are the visits of a node, and the last says how it stands.
    const deciding = /do\[\*\]|_task_\*$/.test(step.path) ? own : own.slice(-1);
    const state = STATE_ORDER.find((candidate) => deciding.some((record) => record.state === candidate));
    // Not every round of a loop without effects has a record, so a step in a loop may have run without one.
    box.state = state ?? (step.path.includes('do[*]') ? undefined : 'idle');
    if (state === undefined) continue;
    const [first, ...others] = deciding.filter((record) => record.state === state);
    const label = first?.named && others.length === 0 ? fit(first.label, LINE_COLUMNS) : undefined;
    if (label && !box.lines.includes(label)) box.lines.push(label);
    box.lines.push(captionOf(state, own, deciding !== own));
  }
  return picture;
}

function captionOf(state: PaintedStep['state'], records: PaintedStep[], areVisits: boolean): string {
  if (state === 'skipped') return state;
  const time = duration(records.reduce((sum, { duration_ms }) => sum + duration_ms, 0));
  if (records.length > 1 && areVisits) return `${state}, ${records.length} visits, ${time} in all`;
  if (records.length > 1)
    return `${records.filter((record) => record.state === state).length} of ${records.length} ${state}, ${time} in all`;
  const items = records[0]?.items;
  return `${state}, ${items ? `${items.done}/${items.total}, ` : ''}${time}`;
}
