import type { RunProgress } from '../../client/inspect/progress.ts';
import type { Run } from '../../client/run.ts';
import { messageOf } from '../../common/errors.ts';
import type { Outcome } from '../../protocol/effects.ts';
import type { StepRecord } from '../../protocol/records.ts';
import { say } from '../output/streams.ts';
import { render, type Text } from '../output/text.ts';
import type { Watcher } from './watcher.ts';

const KINDS: Partial<Record<Outcome['type'], StepRecord['kind']>> = {
  shell: 'shell',
  tool: 'tool',
  model: 'agent',
  answer: 'ask',
};
const EFFECT_KINDS = new Set(Object.values(KINDS));

type Step = Pick<StepRecord, 'step' | 'kind'> & Partial<StepRecord>;
type Effects = Map<string, { step: Step; ms: number }>;

/**
 * For programs: one JSON line when a step starts and one when it ends, each once, and the start first. A run keeps no
 * trace of what has finished inside a loop, so the ends of those effects are read from history when the loop is over.
 */
export class EventWatcher implements Watcher {
  private readonly started = new Set<string>();
  private readonly completed = new Set<string>();
  private asked = new Set<string>();
  private showing = Promise.resolve();

  constructor(private readonly run: Run) {
    this.emit('pipeline_run_attached', { url: run.url });
  }

  show(progress: RunProgress): Promise<void> {
    this.showing = this.showing.then(() => this.report(progress));
    return this.showing;
  }

  tell(text: Text): void {
    this.emit('notice', { message: render(text) });
  }

  async finish(): Promise<void> {
    const progress = await this.run.progress();
    await (progress ? this.show(progress) : this.showing);
    this.completeInside('', await this.effects([]));
  }

  close(): void {}

  private async report({ steps, active, questions }: RunProgress): Promise<void> {
    const fresh = steps.filter(({ step }) => !this.completed.has(step));
    const endsLoop = ({ step, items, state }: StepRecord) =>
      (items && state !== 'running') || (step.endsWith('.collect') && !this.started.has(step));
    const effects: Effects = fresh.some(endsLoop) ? await this.effects(steps) : new Map();

    // Steps are listed as they began. One that has ended is completed before the next that began after its end.
    let ended: StepRecord[] = [];
    const completeBefore = (next?: StepRecord) => {
      const isOver = ({ step, ended = 0 }: StepRecord) =>
        !next || (ended <= next.started && !next.step.startsWith(`${step}.`));
      for (const trace of ended.filter(isOver).reverse()) {
        if (trace.items) this.completeInside(`${trace.step}.`, effects);
        this.complete(trace, (trace.ended ?? trace.started) - trace.started);
      }
      ended = ended.filter((trace) => !isOver(trace));
    };
    for (const trace of fresh) {
      completeBefore(trace);
      if (trace.step.endsWith('.collect')) this.completeInside(trace.step.slice(0, -'collect'.length), effects);
      this.start(trace);
      if (trace.state !== 'running') ended.push(trace);
    }
    completeBefore();
    for (const trace of active) if (EFFECT_KINDS.has(trace.kind)) this.start(trace);

    for (const question of questions) if (!this.asked.has(question.step)) this.emit('pipeline_question', question);
    this.asked = new Set(questions.map(({ step }) => step));
  }

  /** The steps that only history knows of. An agent step has many effects, and so has one that was tried again. */
  private async effects(traced: StepRecord[]): Promise<Effects> {
    const known = new Set(traced.map(({ step }) => step));
    const effects: Effects = new Map();
    try {
      for await (const { step, type, ms, fault } of this.run.outcomes()) {
        if (known.has(step) || this.completed.has(step)) continue;
        const earlier = effects.get(step);
        const kind = earlier?.step.kind ?? KINDS[type] ?? 'transform';
        effects.set(step, { step: { step, kind, state: fault ? 'failed' : 'ok' }, ms: (earlier?.ms ?? 0) + ms });
      }
    } catch (error) {
      // An outage must not end the wait for the result. The next reading makes up for this one.
      this.tell(`The history could not be read: ${messageOf(error)}`);
    }
    return effects;
  }

  private completeInside(prefix: string, effects: Effects): void {
    for (const [path, { step, ms }] of effects) if (path.startsWith(prefix)) this.complete(step, ms);
  }

  private start({ step, kind, label, file, line }: Step): void {
    if (this.started.has(step)) return;
    this.started.add(step);
    this.emit('pipeline_step_started', { step, kind, label, file, line });
  }

  private complete(trace: Step, ms: number): void {
    if (this.completed.has(trace.step)) return;
    this.start(trace);
    this.completed.add(trace.step);
    this.emit('pipeline_step_completed', { step: trace.step, kind: trace.kind, state: trace.state, duration_ms: ms });
  }

  private emit(event: string, fields: object): void {
    say(JSON.stringify({ event, run_id: this.run.id, ...fields }));
  }
}
