/** The words by which progress, errors, logs and pictures name a step. */
import { QanatError } from '../../common/errors.ts';
import type { Json } from '../../common/json.ts';
import { shown } from '../../common/masks.ts';
import { clip, preview } from '../../common/text.ts';
import type { Env } from '../expression/env.ts';
import { kindOf } from '../kinds.ts';
import type { Step } from '../plan.ts';
import { renderTemplate } from '../template.ts';
import { labelTemplateOf } from './walk.ts';

const SUMMARY_CHARS = 60;
const LABEL_CHARS = 200;

const summaries = new WeakMap<Step, string>();

/** What can be said of a step before it runs: its label as it is written, or else its command, tool, target or output. */
export function labelOf(step: Step): string {
  let summary = summaries.get(step);
  if (summary === undefined) {
    summary = oneLine(writtenLabel(step) ?? kindOf(step).summary(step), SUMMARY_CHARS);
    summaries.set(step, summary);
  }
  return summary;
}

/** The step's own label, if it has one. A label is only a name, so one that cannot be filled in stays as it is written. */
export function renderLabel(step: Step, env: Env): string | undefined {
  const written = writtenLabel(step);
  if (written === undefined) return undefined;
  try {
    const pieces = labelTemplateOf(step) === undefined ? [written] : renderTemplate(written, env);
    return asLabel(pieces.map((piece) => shown(piece).slice(0, 2 * LABEL_CHARS)).join(''));
  } catch (error) {
    if (!(error instanceof QanatError)) throw error;
    return asLabel(written);
  }
}

/** The start of a loop's item, which names a `do` that has no label. */
export function itemLabel(item: Json): string {
  return oneLine(shown(typeof item === 'string' ? item : preview(item, 2 * LABEL_CHARS)), SUMMARY_CHARS);
}

/** A DOT node without a label has its name there. */
export function writtenLabel(step: Step): string | undefined {
  return step.kind === 'node' && step.label === step.name ? undefined : step.label;
}

export function asLabel(text: string): string {
  return oneLine(text, LABEL_CHARS);
}

function oneLine(text: string, max: number): string {
  return clip(
    text
      .slice(0, 2 * LABEL_CHARS)
      .trim()
      .replace(/\s+/g, ' '),
    max,
  );
}
