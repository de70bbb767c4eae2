/** The workflow types. Their names are in every history. */
export { ledger } from './budget/ledger.ts';
export { fanOut, fold, forEach, graph, node, parallel, repeat, sequence } from './child-workflows.ts';
export { inboxItem, retried } from './run/delivery.ts';
export { runPipeline } from './run/run-pipeline.ts';
export { event, scheduleSlot } from './triggers/fire.ts';
export { runQueue } from './triggers/queue.ts';
