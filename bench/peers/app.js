// What the three applications share. Each runs a list of commands, `width` at a time, with one durable step for each.
import { exec } from 'node:child_process';
import { promisify } from 'node:util';

export const sh = async (command) => (await promisify(exec)(command)).stdout;

/** Takes jobs from the benchmark. A job that is sent again with its id goes on where it stopped. */
export function serve(run) {
  process.on('message', async (job) => process.send({ id: job.id, outputs: await run(job) }));
  process.send('ready');
}
