/** Parses a long text on a thread of its own. It takes seconds, in which a worker must still send its heartbeats. */
import { once } from 'node:events';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { QanatError } from '../../common/errors.ts';
import { packageFile } from '../installation.ts';
import { parseForWorkflow } from './index.ts';

const LONG_TEXT = 2 * 1024 * 1024;

const THREAD = `
const { parentPort, workerData: { module, args } } = require('node:worker_threads');
import(module).then(({ parseForWorkflow }) => parseForWorkflow(...args)).then(
  (parsed) => parentPort.postMessage({ parsed }),
  ({ kind, message }) => parentPort.postMessage({ kind, message }),
);`;

export async function parseAside(signal: AbortSignal, ...args: Parameters<typeof parseForWorkflow>) {
  const [text, format] = args;
  // JSON is parsed in less time than it takes to copy from a thread.
  if (text.length < LONG_TEXT || format === 'json' || format === 'jsonl') return parseForWorkflow(...args);
  const module = pathToFileURL(packageFile('dist/system/formats/index.js')).href;
  const thread = new Worker(THREAD, { eval: true, execArgv: [], workerData: { module, args } });
  const [{ parsed, kind, message }] = await once(thread, 'message', { signal }).finally(() => void thread.terminate());
  if (parsed) return parsed as ReturnType<typeof parseForWorkflow>;
  throw kind ? new QanatError(kind, message) : new Error(message);
}
