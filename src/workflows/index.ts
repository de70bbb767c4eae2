/** The workflow types. Their names are in every history. */
export { longFanOut as fanOut } from './fan-out/fan-out.ts';
export { slice as forEach, slice as parallel } from './fan-out/slice.ts';
export { bodyOfNode as node, restOfGraph as graph } from './graph/traverse.ts';
export { ledger } from './ledger/ledger.ts';
export { runPipeline } from './run-pipeline.ts';
export { inboxItem } from './settle.ts';
export { fold } from './steps/fold.ts';
export { sequence } from './steps/sequence.ts';
export { event, scheduleSlot } from './triggers/fire.ts';
export { runQueue } from './triggers/queue.ts';
