// Signed deliveries through a crash: `npm run bench -- webhooks`.
import { deepStrictEqual } from 'node:assert';
import { createHmac, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../dist/embedded/server.js';
import { connect } from '../dist/index.js';
import { CLI, pipeline, range, SANDBOX_OFF } from './lab.js';
import { bound, inLanes, median, report, show } from './measure.js';

const [DELIVERIES, AT_ONCE, SECRET] = [1000, 50, 'bench'];

export async function webhooks(lab) {
  const [address, port, taskQueue] = [await lab.tunedServer(), await freePort(), randomUUID()];
  const root = lab.folder({
    'pipelines/note.yaml': pipeline([`shell: {command: !expr "'echo ' + str(ctx.n) + ' >> effects'"}`], 'note'),
    'qanat.yaml': `${SANDBOX_OFF}webhooks: {listen: "127.0.0.1:${port}"}
triggers: [{pipeline: note, webhook: note, secret_env: HOOK}]`,
  });
  const env = { ...process.env, TEMPORAL_ADDRESS: address, QANAT_TASK_QUEUE: taskQueue, HOOK: SECRET };
  const startWorker = () => lab.spawn([CLI, 'worker'], { cwd: root, env });
  const qanat = await connect({ root, address, taskQueue });
  lab.defer(() => qanat.close());
  const worker = startWorker();
  await qanat.run({ definition: pipeline(['shell: {command: "true"}']) });

  // Every fifth repeats an earlier one: in turn the one before, which is still under way, and an old one.
  const numbers = range(DELIVERIES).map((at) => (at % 5 < 4 ? at : at % 10 === 4 ? at - 1 : 5 * Math.floor(at / 10)));
  const agent = new Agent({ keepAlive: true });
  lab.defer(() => agent.destroy());
  let resent = 0;
  const replies = await inLanes(DELIVERIES, AT_ONCE, async (at) => {
    if (at === DELIVERIES / 2) worker.once('exit', startWorker).kill('SIGKILL');
    for (let tries = 0; ; tries++) {
      const began = performance.now();
      const reply = await deliver(agent, port, numbers[at]).catch(() => undefined);
      if (reply?.status === 202) return { ...reply, ms: performance.now() - began };
      if ((reply && reply.status !== 503) || tries > 600) throw new Error(`Not accepted: ${JSON.stringify(reply)}`);
      if (tries === 0) resent++;
      await sleep(100);
    }
  });

  const ids = [...new Set(replies.map(({ run_id }) => run_id))];
  const results = await inLanes(ids.length, 8, async (at) => (await qanat.handle(ids[at])).result());
  const effects = existsSync(join(root, 'effects'))
    ? readFileSync(join(root, 'effects'), 'utf8').trim().split('\n')
    : [];
  const [distinct, done] = [new Set(numbers).size, new Set(effects).size];
  const failed = results.filter(({ status }) => status !== 'ok');
  report(
    `${DELIVERIES} webhook deliveries, ${distinct} distinct, ${resent} sent again after the worker was killed`,
    `${ids.length} runs, ${failed.length} failed, ${distinct - done} lost, ${effects.length - done} twice`,
    '',
    '',
    'each exactly once',
  );
  const times = replies.map(({ ms }) => ms).sort((a, b) => a - b);
  bound(
    `99th percentile of the reply (median ${show(median(times))})`,
    times[Math.ceil(0.99 * DELIVERIES) - 1],
    500,
    'ms',
  );
  deepStrictEqual([ids.length, effects.length, done, failed], [distinct, distinct, distinct, []]);
}

async function deliver(agent, port, n) {
  const body = JSON.stringify({ n });
  const headers = {
    'x-github-delivery': `delivery-${n}`,
    'x-hub-signature-256': `sha256=${createHmac('sha256', SECRET).update(body).digest('hex')}`,
  };
  const sent = request({ agent, host: '127.0.0.1', port, path: '/webhooks/note', method: 'POST', headers });
  const [response] = await once(sent.end(body), 'response');
  return { status: response.statusCode, ...(await json(response)) };
}
