/** What Temporal's Web UI shows of a workflow. None of it adds an event to the history, or matters in a replay. */
import { setCurrentDetails } from '@temporalio/workflow';
import { clip, plural } from '../../common/text.ts';
import type { Progress } from '../../protocol/messages.ts';
import type { StepRecord } from '../../protocol/records.ts';

const DETAIL_LINES = 10;
/** Temporal refuses a summary of more than 400 bytes. */
const SUMMARY_CHARS = 120;

/** A workflow's current details. */
export class Details {
  private title?: string;
  private steps = '';
  private readonly children = { open: 0, closed: 0 };

  /** Only the client that starts a run can give it a summary, so the run of a plain client has it here. */
  showPipeline(name: string, description: string): void {
    this.title = `Pipeline ${asCode(name)}${description && `: ${asCode(description)}`}`;
    this.show();
  }

  showSteps(running: Iterable<StepRecord>, share: Progress['share']): void {
    const lines: string[] = [];
    for (const { step, kind, items } of share ? [] : running) {
      const count = items ? `: ${items.done} of ${items.total}, not counting open children` : '';
      if (lines.push(`- ${asCode(step)} ${kind}${count}`) >= DETAIL_LINES) break;
    }
    const list = lines.length > 0 ? `Running:\n${lines.join('\n')}` : '';
    this.steps = share ? `${asCode(share.step)}: ${share.done} done here` : list;
    this.show();
  }

  countChild(event: 'started' | 'closed'): void {
    this.children.open += event === 'started' ? 1 : -1;
    if (event === 'closed') this.children.closed++;
    this.show();
  }

  private show(): void {
    const { open, closed } = this.children;
    const children = open + closed > 0 && `${plural(open + closed, 'child workflow')}: ${open} open, ${closed} closed`;
    setCurrentDetails([this.title, this.steps, children].filter(Boolean).join('\n\n'));
  }
}

/** Names the steps of a batch. Neighbouring items of a loop are one range, as in `steps[1].do[0-7]`. */
export function batchSummary(pipeline: string, paths: string[]): string {
  const ranges: { before: string; first: number; last: number; after: string }[] = [];
  for (const path of paths) {
    const [, before = path, index, after = ''] = /^(.*\.do\[)(\d+)(\].*)$/.exec(path) ?? [];
    const [range, item] = [ranges.at(-1), Number(index)];
    if (range?.before === before && range.after === after && range.last + 1 === item) range.last = item;
    else ranges.push({ before, first: item, last: item, after });
  }
  const names = ranges.map(({ before, first, last, after }) =>
    after === '' ? before : before + (first === last ? first : `${first}-${last}`) + after,
  );
  return clip(`${clip(pipeline, 30)}: ${plural(paths.length, 'step')}: ${names.join(', ')}`, SUMMARY_CHARS);
}

/** The Web UI reads details as Markdown. */
function asCode(name: string): string {
  return `\`${clip(name, 200).replace(/[`\r\n]/g, ' ')}\``;
}
