import type { RunProgress } from '../../client/progress.ts';
import type { Run } from '../../client/run.ts';
import type { Outcome } from '../../protocol/effects.ts';
import type { StepTrace } from '../../protocol/messages.ts';
import { say } from '../streams.ts';
import { render, type Text } from '../view/text.ts';
import type { Watcher } from './watcher.ts';

const KINDS: Record<Outcome['type'], string> = { shell: 'shell', tool: 'tool', model: 'agent', answer: 'ask' };
const EFFECT_KINDS = new Set(Object.values(KINDS));
/** The steps that leave no trace of what has finished inside them, other than its effects in the history. */
const FORGETFUL_KINDS = new Set(['for_each', 'fold', 'parallel', 'graph']);

type Step = Pick<StepTrace, 'step' | 'kind'> & Partial<StepTrace>;

/** For programs: one JSON line when a step starts and one when it ends, each once, and the start first. */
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
    if (!progress) for (const effect of await this.effects()) this.complete(...effect);
  }

  close(): void {}

  private async report({ steps, active, questions }: RunProgress): Promise<void> {
    const fresh = steps.filter(({ step }) => !this.completed.has(step));
    const ended = (trace: StepTrace) => trace.state !== 'running';
    const known = new Set(steps.map(({ step }) => step));
    const effects = fresh.some((trace) => ended(trace) && FORGETFUL_KINDS.has(trace.kind)) ? await this.effects() : [];

    // Steps are listed as they began. One that has ended is completed before the next that began after its end.
    const open: StepTrace[] = [];
    const completeUpTo = (next?: StepTrace) => {
      const isOver = ({ step, ended = Infinity }: StepTrace) =>
        ended <= (next?.started ?? Number.MAX_VALUE) && !next?.step.startsWith(`${step}.`);
      for (const trace of open.filter(isOver).reverse()) {
        open.splice(open.indexOf(trace), 1);
        if (FORGETFUL_KINDS.has(trace.kind))
          for (const [inner, ms] of effects)
            if (inner.step.startsWith(`${trace.step}.`) && !known.has(inner.step)) this.complete(inner, ms);
        this.complete(trace, (trace.ended ?? trace.started) - trace.started);
      }
    };
    for (const trace of fresh) {
      completeUpTo(trace);
      this.start(trace);
      if (ended(trace)) open.push(trace);
    }
    completeUpTo();
    for (const trace of active) if (EFFECT_KINDS.has(trace.kind)) this.start(trace);

    for (const question of questions) if (!this.asked.has(question.step)) this.emit('pipeline_question', question);
    this.asked = new Set(questions.map(({ step }) => step));
  }

  /** Each step that has finished effects, and their time. An agent step has many, and so has one that was retried. */
  private async effects(): Promise<[Step, number][]> {
    const steps = new Map<string, [Step, number]>();
    for (const { step, type, ms, fault } of await this.run.outcomes(({ step }) => !this.completed.has(step))) {
      const [earlier, before = 0] = steps.get(step) ?? [];
      steps.set(step, [{ step, kind: earlier?.kind ?? KINDS[type], state: fault ? 'failed' : 'ok' }, before + ms]);
    }
    return [...steps.values()];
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
