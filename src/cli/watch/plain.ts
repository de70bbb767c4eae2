import type { RunProgress } from '../../client/inspect/progress.ts';
import type { Run } from '../../client/run.ts';
import { waitText } from '../../render/sentences.ts';
import { logPrinter } from '../output/logs.ts';
import { localTime } from '../output/run.ts';
import { say, write } from '../output/streams.ts';
import { rateText, stepText } from '../output/tree.ts';
import { questionText } from './questions.ts';
import type { Watcher } from './watcher.ts';

const COLUMNS = 140;
const MAX_WAITS = 5;
const RATE_EVERY_MS = 5_000;

/** For logs and pipes: a line whenever a step is seen in a new state, and every few seconds the speed of each loop. */
export class PlainWatcher implements Watcher {
  readonly notify = say;
  readonly log = logPrinter((text) => write(process.stderr, text));
  private readonly states = new Map<string, string>();
  private asked = new Set<string>();
  private waits: string[] = [];
  private rateShownAt = Date.now();

  constructor(private readonly run: Run) {}

  show({ steps, questions, waits = [] }: Pick<RunProgress, 'steps' | 'questions' | 'waits'>): void {
    const due = Date.now() - this.rateShownAt >= RATE_EVERY_MS;
    if (due) this.rateShownAt = Date.now();
    for (const record of steps) {
      if (this.states.get(record.step) !== record.state) say(stepText(record, record.step, COLUMNS));
      else if (due && record.items && record.state === 'running') say(`  ${record.step} ${rateText(record)}`);
      this.states.set(record.step, record.state);
    }
    const lines = waits.slice(0, MAX_WAITS).map((wait) => `  ${wait.step || 'The run'} ${waitText(wait, localTime)}`);
    for (const line of lines) if (!this.waits.includes(line)) say(line);
    this.waits = lines;
    for (const question of questions) if (!this.asked.has(question.step)) say(questionText(question, this.run.id));
    this.asked = new Set(questions.map(({ step }) => step));
  }

  async finish(): Promise<void> {
    this.show({ steps: await this.run.steps({ outline: true }), questions: [] });
  }

  close(): void {}
}
