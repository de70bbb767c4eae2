import type { Outcome } from '../protocol/effects.ts';
import type { StepRecord } from '../protocol/records.ts';
import { duration } from './layout.ts';
import { boxesOf, type Picture } from './picture.ts';

interface Mark {
  state: StepRecord['state'];
  ms: number;
  file?: string;
  items?: StepRecord['items'];
}

/** Of the items of a loop, the state that most deserves a look. */
const URGENCY: Mark['state'][] = ['running', 'failed', 'cancelled', 'ok', 'skipped'];

/** Gives each box the state and the time of its step. Inside loops, and with no worker up, only effects tell them. */
export async function paint(picture: Picture, traces: StepRecord[], outcomes: Outcome[] | AsyncIterable<Outcome>) {
  const marks = new Map<string, Mark>();
  for await (const { step, fault, ms } of outcomes) {
    const state = fault === undefined ? 'ok' : fault.kind === 'cancelled' ? 'cancelled' : 'failed';
    marks.set(step, { state, ms: ms + (marks.get(step)?.ms ?? 0) });
  }
  for (const { step, state, started, ended = Date.now(), file, items } of traces) {
    // A workflow's clock stands still during a quick effect, which timed itself.
    marks.set(step, { state, ms: Math.max(ended - started, marks.get(step)?.ms ?? 0), file, items });
  }

  const boxes = boxesOf(picture);
  const drawn = new Set(boxes.map(({ step }) => step?.path));
  const groups = new Map<string, Mark[]>();
  for (const [step, mark] of marks) {
    const looped = step.replace(/\bdo\[\d+\]/g, 'do[*]');
    const path = drawn.has(looped) ? looped : looped.replace(/_task_\d+$/, '_task_*');
    if (!groups.get(path)?.push(mark)) groups.set(path, [mark]);
  }
  for (const box of boxes) {
    const { step } = box;
    if (step === undefined) continue;
    const own = groups.get(step.path)?.filter(({ file }) => file === undefined || file === step.file) ?? [];
    const state = URGENCY.find((candidate) => own.some((mark) => mark.state === candidate));
    // Nothing is on record of a step without effects inside a loop, so it may well have run.
    box.state = state ?? (step.path.includes('do[*]') ? undefined : 'idle');
    if (state) box.lines.push(captionOf(state, own));
  }
}

function captionOf(state: Mark['state'], marks: Mark[]): string {
  if (state === 'skipped') return state;
  const time = duration(marks.reduce((sum, { ms }) => sum + ms, 0));
  if (marks.length > 1)
    return `${marks.filter((mark) => mark.state === state).length} of ${marks.length} ${state}, ${time} in all`;
  const items = marks[0]?.items;
  return `${state}, ${items ? `${items.done}/${items.total}, ` : ''}${time}`;
}
