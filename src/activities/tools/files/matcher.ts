import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { QanatError } from '../../../common/errors.ts';

/** For one batch of text. A sane pattern needs a thousandth of it. */
const PATIENCE_MS = 5000;

const THREAD = `
import('node:worker_threads').then(({ parentPort }) => {
  parentPort.on('message', ({ pattern, texts }) =>
    parentPort.postMessage(texts.flatMap((text, index) => (pattern.test(text) ? [index] : []))),
  );
  parentPort.postMessage('ready');
});`;

let spare: Worker | undefined;

async function takeThread(): Promise<Worker> {
  const kept = spare;
  spare = undefined;
  if (kept) return kept;
  const thread = new Worker(THREAD, { eval: true, execArgv: [] });
  await once(thread, 'message');
  return thread;
}

/**
 * The indexes of the texts that match. A pattern can take for ever, so it runs on a thread that can be ended.
 * `written` is the pattern as its author knows it.
 */
export async function matchingIndexes(pattern: RegExp, texts: string[], written: string): Promise<number[]> {
  if (texts.length === 0) return [];
  const thread = await takeThread();
  const patience = AbortSignal.timeout(PATIENCE_MS);
  try {
    thread.postMessage({ pattern, texts });
    const [indexes] = await once(thread, 'message', { signal: patience });
    if (spare) void thread.terminate();
    else {
      thread.unref();
      spare = thread;
    }
    return indexes as number[];
  } catch (error) {
    void thread.terminate();
    if (!patience.aborted) throw error;
    throw new QanatError(
      'tool',
      `The pattern ${written} takes too long to match. Use one with less nested repetition.`,
    );
  }
}
