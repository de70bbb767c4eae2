export { createWorker, type QanatWorker, type WorkerOptions } from './create-worker.ts';
export { installRuntime, log } from './runtime.ts';
