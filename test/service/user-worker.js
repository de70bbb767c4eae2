// A hand-written worker, with the SDK's default data converter. It works in the current folder.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { CompleteAsyncError } from '@temporalio/activity';
import { NativeConnection, Worker } from '@temporalio/worker';

const note = async (file, line) => appendFileSync(file, `${line}\n`);

const activities = {
  note,
  measure: async (text) => ({ length: text.length, text }),
  bytes: async () => new Uint8Array([1, 2]),
  async charge(file, amount) {
    await note(file, amount);
    if (existsSync(`${file}.closed`)) throw new Error('The bank is closed');
    return { charged: amount };
  },
  /** Its first call is never heard of again, as if its worker had died. */
  async vanish(file) {
    await note(file, 'called');
    if (readFileSync(file, 'utf8') === 'called\n') throw new CompleteAsyncError();
    return 'back';
  },
};

const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
  taskQueue: process.argv[2],
  workflowsPath: fileURLToPath(new URL('user-workflows.js', import.meta.url)),
  activities,
});
console.log('ready');
await worker.run();
