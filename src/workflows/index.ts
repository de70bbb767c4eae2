/** The workflow types. Their names are in every history. */
export { ledger } from './budget/ledger.ts';
export { fanOut, fold, forEach, graph, node, parallel, repeat, sequence, undo } from './child-workflows.ts';
export { lockGuard, locks } from './coordination/locks.ts';
export { mailbox } from './coordination/mailbox.ts';
export { inboxItem, retried } from './run/delivery.ts';
export { runPipeline } from './run/run-pipeline.ts';
export { exportTrace } from './run/trace.ts';
export { event, scheduleSlot } from './triggers/fire.ts';
export { runQueue } from './triggers/queue.ts';
