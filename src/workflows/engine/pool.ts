import type { QanatError } from '../../common/errors.ts';
import { asQanatError, keepsWork, worse } from './errors.ts';
import type { Stop } from './stop.ts';

export interface Task<T = unknown> {
  run(): Promise<T>;
  /** If it throws, the task has failed after all. */
  succeeded?(result: T): void;
  /** Called however it ended, before its slot is filled again. */
  ended?(): void;
}

/** Runs tasks in a limited number of slots. When one fails, the others are stopped, and the worst error is kept. */
export class Pool {
  running = 0;
  private failure?: QanatError;

  constructor(
    private readonly stop: Stop,
    public size: number,
    private readonly next: () => Task | undefined,
    /** Counts the running tasks of all the pools of a workflow. */
    private readonly all = { concurrentTasks: 0 },
  ) {}

  get isIdle(): boolean {
    return this.running === 0;
  }

  /** Starts tasks until the slots are full or `next` has none. It is called again whenever a task ends. */
  fill(): void {
    while (this.running < this.size && !this.stop.requested) {
      const task = this.next();
      if (task === undefined) return;
      void this.start(task);
    }
  }

  /** Starts a task whose slot the caller has counted. */
  async start<T>(task: Task<T>): Promise<void> {
    this.running++;
    this.all.concurrentTasks++;
    try {
      const result = await task.run();
      task.succeeded?.(result);
    } catch (error) {
      this.fail(asQanatError(error));
    }
    task.ended?.();
    this.running--;
    this.all.concurrentTasks--;
    this.fill();
  }

  fail(error: QanatError): void {
    this.failure = worse(this.failure, error);
    this.stop.request(false, keepsWork(error));
  }

  /** For when it is idle. Throws if a task failed, or if it was stopped with work left. */
  check(hasWorkLeft: boolean): void {
    if (this.failure !== undefined) throw this.failure;
    if (hasWorkLeft) this.stop.check();
  }
}
