/** A drawing in no format. Its texts are users' own: each format escapes them, and makes up its own ids. */
import type { StepRecord } from '../protocol/records.ts';

/** The width to which a line of a box is cut. */
export const LINE_COLUMNS = 44;

export type Shape = 'box' | 'round' | 'diamond' | 'hexagon';

export interface Box {
  id: number;
  shape: Shape;
  lines: string[];
  /** The step that it stands for, with `do[*]` for the items of a loop. */
  step?: { path: string; file: string };
  /** In the picture of a run. `idle`: it has not begun. */
  state?: StepRecord['state'] | 'idle';
}

export interface Arrow {
  from: Box;
  to: Box;
  label?: string;
  isDashed?: boolean;
}

export interface Frame {
  title: string;
  boxes: Box[];
  frames: Frame[];
}

export interface Picture extends Frame {
  arrows: Arrow[];
}

/** Fill, then line. The state is in the text of a box as well, for those who cannot tell the colours apart. */
export const COLOURS: Record<NonNullable<Box['state']> | 'plain', [string, string]> = {
  plain: ['#eef2ff', '#4f5b93'],
  idle: ['#ffffff', '#b6bcc6'],
  running: ['#dbeafe', '#1d4ed8'],
  ok: ['#dcfce7', '#15803d'],
  failed: ['#fee2e2', '#b91c1c'],
  skipped: ['#f1f2f4', '#8a919c'],
  cancelled: ['#fef3c7', '#b45309'],
};

export function boxesOf(frame: Frame): Box[] {
  return [...frame.boxes, ...frame.frames.flatMap(boxesOf)];
}
