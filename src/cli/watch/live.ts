import { createLogUpdate } from 'log-update';
import type { RunProgress } from '../../client/inspect/progress.ts';
import type { Run } from '../../client/run.ts';
import { messageOf } from '../../common/errors.ts';
import { NO_SPEND } from '../../protocol/result.ts';
import { spendText } from '../../render/layout.ts';
import { dim, lines, render, type Text } from '../../render/text.ts';
import { logPrinter } from '../output/logs.ts';
import { say, write } from '../output/streams.ts';
import { treeLines } from '../output/tree.ts';
import { askInPlace, questionText } from './questions.ts';
import type { Watcher } from './watcher.ts';

const REDRAW_MS = 200;

/** For a terminal: a tree that is redrawn in place, and that is hidden while a question is asked. */
export class LiveWatcher implements Watcher {
  private readonly screen = createLogUpdate(process.stderr, { showCursor: true });
  private readonly clock = setInterval(() => this.draw(), REDRAW_MS);
  /** Questions that are not to be asked again: they were answered here, or left for `qanat answer`. */
  private readonly asked = new Set<string>();
  private asking?: { step: string; stop: AbortController };
  private progress?: Omit<RunProgress, 'questions'>;
  private lastLines = new Map<string, string>();

  readonly log = logPrinter((text) => {
    this.screen.clear();
    return write(process.stderr, text);
  });

  constructor(private readonly run: Run) {
    // A terminal whose size was never set reports 0, and nothing would fit in it.
    process.stderr.columns ||= 80;
    process.stderr.rows ||= 24;
  }

  async show(progress: RunProgress): Promise<void> {
    this.progress = progress;
    const open = new Set(progress.questions.map(({ step }) => step));
    for (const step of this.asked) if (!open.has(step)) this.asked.delete(step);
    if (this.asking && !open.has(this.asking.step)) this.asking.stop.abort();
    if (!this.asking) void this.ask(progress);
    this.draw();
    // The tree is complete without them.
    this.lastLines = await this.run.lastLines().catch(() => new Map());
  }

  notify(text: Text): void {
    this.screen.clear();
    say(text);
  }

  async finish(): Promise<void> {
    this.asking?.stop.abort();
    this.asking = undefined;
    // The cost so far is left out, because the run's own line of usage follows.
    this.progress = { steps: await this.run.steps({ outline: true }), active: [], spend: NO_SPEND };
    this.screen.clear();
    this.draw();
  }

  close(): void {
    clearInterval(this.clock);
    this.progress = undefined;
    this.screen.done();
  }

  private draw(): void {
    if (!this.progress || this.asking) return;
    const { columns, rows } = process.stderr;
    const spend = spendText(this.progress.spend);
    const tree = treeLines(this.progress, { columns, rows: Math.max(3, rows - 4), lastLines: this.lastLines });
    if (tree.length > 0) this.screen(render(lines(...tree, spend && dim(spend)), process.stderr));
  }

  private async ask({ questions }: RunProgress): Promise<void> {
    const question = questions.find(({ step }) => !this.asked.has(step));
    if (!question) return;
    this.asked.add(question.step);
    if (!process.stdin.isTTY) return this.notify(questionText(question, this.run.id));
    this.screen.clear();
    const stop = new AbortController();
    this.asking = { step: question.step, stop };
    await askInPlace(this.run, question, stop.signal).catch((error) => say(messageOf(error)));
    this.asking = undefined;
  }
}
