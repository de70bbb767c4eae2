import type { LogLine } from '../../client/inspect/logs.ts';
import type { RunProgress } from '../../client/inspect/progress.ts';
import type { RunStep } from '../../client/inspect/step-reducer.ts';
import type { Run } from '../../client/run.ts';
import { messageOf } from '../../common/errors.ts';
import { isInLoop, nest, type StepNode, withinAny } from '../../common/step-paths.ts';
import { STEP_KINDS } from '../../dsl/kinds.ts';
import { render, type Text } from '../../render/text.ts';
import { write } from '../output/streams.ts';
import type { Watcher } from './watcher.ts';

/**
 * For programs: one JSON line when a step starts and one when it ends, each once, and the start first. A worker's
 * progress leaves out what has finished inside a loop, so those steps are read when the loop is over.
 */
export class EventWatcher implements Watcher {
  private readonly started = new Set<string>();
  private readonly completed = new Set<string>();
  private asked = new Set<string>();
  private showing = Promise.resolve();

  constructor(private readonly run: Run) {
    this.emit('pipeline_run_attached', { url: run.url });
  }

  show(progress: Omit<RunProgress, 'spend'>): Promise<void> {
    this.showing = this.showing.then(() => this.report(progress));
    return this.showing;
  }

  notify(text: Text): void {
    this.emit('notice', { message: render(text) });
  }

  log(line: LogLine): Promise<unknown> {
    return this.emit('pipeline_log', line);
  }

  async finish(): Promise<void> {
    await this.show({ steps: await this.run.steps({ outline: true }), active: [], questions: [] });
  }

  close(): void {}

  private async report({ steps, active, questions }: Omit<RunProgress, 'spend'>): Promise<void> {
    const items = await this.itemsOfEndedLoops(steps);
    // An outage must not end the wait for the result. The next report reads the items again.
    if (items === undefined) return;
    // The items come first, because a loop's `collect` follows them.
    const paths = new Set(items.map(({ step }) => step));
    const inLoops = [...items, ...active.filter(({ step }) => !paths.has(step))];
    const nodes = nest([...inLoops, ...steps]);
    for (const node of nodes) this.visit(node);

    for (const question of questions) if (!this.asked.has(question.step)) this.emit('pipeline_question', question);
    this.asked = new Set(questions.map(({ step }) => step));
  }

  /** A loop's items are over when it has ended, or when its `collect` has started. */
  private async itemsOfEndedLoops(steps: RunStep[]): Promise<RunStep[] | undefined> {
    const collecting = new Set(steps.map(({ step }) => step).filter((step) => !this.started.has(step)));
    const [loop, ...others] = steps.filter(
      ({ step, state, items }) =>
        items && !this.completed.has(step) && (state !== 'running' || collecting.has(`${step}.collect`)),
    );
    if (loop === undefined) return [];
    try {
      const read = await this.run.steps(others.length === 0 ? { step: loop.step, nested: true } : {});
      const isWanted = withinAny([loop, ...others].map(({ step }) => step));
      return read.filter(({ step }) => isInLoop(step) && isWanted(step));
    } catch (error) {
      this.notify(`The history could not be read: ${messageOf(error)}`);
      return undefined;
    }
  }

  private visit(node: StepNode<RunStep>): void {
    const { step, kind, label, file, line, state, duration_ms, cached } = node.record;
    if (this.completed.has(step) || (isInLoop(step) && !this.started.has(step) && !doesWork(node))) return;
    if (!this.started.has(step)) this.emit('pipeline_step_started', { step, kind, label, file, line });
    this.started.add(step);
    for (const child of node.children) this.visit(child);
    if (state === 'running') return;
    this.completed.add(step);
    this.emit('pipeline_step_completed', { step, kind, label, state, duration_ms, cached });
  }

  private emit(event: string, fields: object): Promise<unknown> {
    return write(process.stderr, `${JSON.stringify({ event, run_id: this.run.id, ...fields })}\n`);
  }
}

/** Whether a step has an effect or takes time, or holds one that does. The work of a DOT node has no record of its own. */
function doesWork({ record: { kind }, children }: StepNode<RunStep>): boolean {
  return STEP_KINDS[kind].hasEffect || STEP_KINDS[kind].takesTime || kind === 'node' || children.some(doesWork);
}
