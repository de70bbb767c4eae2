import { setTimeout as sleep } from 'node:timers/promises';
import type { RunProgress } from '../../client/inspect/progress.ts';
import type { Run } from '../../client/run.ts';
import { shellWord } from '../../common/text.ts';
import { say } from '../output/streams.ts';
import { dim } from '../output/text.ts';
import { paceText, stepText } from '../output/tree.ts';
import { questionText } from './questions.ts';
import type { Watcher } from './watcher.ts';

const COLUMNS = 140;
const PACE_EVERY_MS = 5_000;
/** To answer for a closed run a worker replays it, and the result is not to wait long for that. */
const LAST_LOOK = { maxSteps: 100, ms: 1_000 };

/** For logs and pipes: a line whenever a step is seen in a new state, and now and then the pace of each loop. */
export class PlainWatcher implements Watcher {
  readonly tell = say;
  private readonly states = new Map<string, string>();
  private asked = new Set<string>();
  private paced = Date.now();

  constructor(private readonly run: Run) {}

  show({ steps, questions }: RunProgress): void {
    const due = Date.now() - this.paced >= PACE_EVERY_MS;
    if (due) this.paced = Date.now();
    for (const trace of steps) {
      if (this.states.get(trace.step) !== trace.state) say(stepText(trace, trace.step, COLUMNS));
      else if (due && trace.items && trace.state === 'running') say(`  ${trace.step} ${paceText(trace)}`);
      this.states.set(trace.step, trace.state);
    }
    for (const question of questions) if (!this.asked.has(question.step)) say(questionText(question, this.run.id));
    this.asked = new Set(questions.map(({ step }) => step));
  }

  async finish(): Promise<void> {
    const progress =
      this.states.size <= LAST_LOOK.maxSteps &&
      (await Promise.race([this.run.progress(), sleep(LAST_LOOK.ms, undefined, { ref: false })]));
    if (progress) this.show(progress);
    else say(dim(`The run has ended. To see its last steps: qanat status ${shellWord(this.run.id)}`));
  }

  close(): void {}
}
