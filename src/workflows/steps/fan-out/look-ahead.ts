/**
 * A hit takes far less time than the local activity that carries it, and it needs no slot. So while most items of a
 * slice are cached, each slot looks up several at once. An item that is no hit then waits for a slot of its own.
 */
import type { Step } from '../../../dsl/plan.ts';
import type { Scope } from '../../engine/engine.ts';
import type { Task } from '../../engine/pool.ts';

/** For all slots together. More small hits would not fit into a marker, and storing them elsewhere needs a sync. */
const MAX_LOOK_UPS = 32;

type NextEntry = (early?: Scope['early']) => Task | undefined;

/** The item must be one effect. With one slot, it may depend on what the items before it do. */
export function mayLookAhead(step: Step | undefined, slots: number, { config, pacer }: Scope): boolean {
  if (step?.kind !== 'shell' && step?.kind !== 'tool') return false;
  const isPlain = pacer === undefined && !config.portable && config.context.chain === undefined;
  return step.cache !== undefined && !step.undo && !step.concurrency && slots > 1 && isPlain;
}

export class LookAhead {
  /** Items that were looked up in vain. They have begun nothing, so a stop may leave them as they are. */
  readonly waiting: Task[] = [];
  private taken = 0;

  constructor(
    private readonly nextEntry: NextEntry,
    private readonly slots: number,
    private readonly scope: Scope,
  ) {}

  next(): Task | undefined {
    if (this.waiting.length > 0) return this.waiting.shift();
    const hits = this.scope.engine.records.cache?.cached ?? 0;
    if (hits * 2 <= this.taken) {
      this.taken++;
      return this.nextEntry();
    }
    const lookUps: Promise<void>[] = [];
    while (lookUps.length < MAX_LOOK_UPS / this.slots) {
      const lookUp = this.lookUp();
      if (lookUp === undefined) break;
      lookUps.push(lookUp);
    }
    return lookUps.length > 0 ? { run: () => Promise.all(lookUps) } : undefined;
  }

  /** Starts the next item, if there is one. Resolves when that has succeeded or is waiting. */
  private lookUp(): Promise<void> | undefined {
    let onMiss = (_resume: () => void) => {};
    const ahead = { hasSlot: false, awaitSlot: () => new Promise<void>((resume) => onMiss(resume)) };
    const task = this.nextEntry(ahead);
    if (task === undefined) return undefined;
    this.taken++;
    return new Promise((resolve, reject) => {
      const ended = task.run();
      onMiss = (resume) => {
        const run = () => {
          ahead.hasSlot = true;
          resume();
          return ended;
        };
        this.waiting.push({ ...task, run });
        resolve();
      };
      // Once it has a slot, the pool does this.
      const finish = (result: unknown) => {
        if (ahead.hasSlot) return;
        task.succeeded?.(result);
        task.ended?.();
      };
      ended.then(finish).then(resolve, reject);
    });
  }
}
