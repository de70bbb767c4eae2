// Records the histories, and their large values, that test/engine/replay.test.ts replays: node scripts/record-histories.js
// Run it for a release, and keep the files of earlier releases: they are what proves that their runs still open.
import { once } from 'node:events';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { here, Lab, range } from '../bench/lab.js';

const source = (name) => readFileSync(here(`../test/histories/${name}`), 'utf8');
const lab = new Lab();
try {
  const model = lab.spawn([here('./fake-model.js')], { stdio: ['ignore', 'pipe', 'inherit'] });
  const [url] = await once(createInterface(model.stdout), 'line');
  const address = await lab.tunedServer();
  const names = ['kinds.yaml', 'long.yaml', 'leaf.yaml', 'walk.dot'];
  const project = await lab.project(address, {
    ...Object.fromEntries(names.map((name) => [`pipelines/${name}`, source(name)])),
    'pipelines/wide.dot': `digraph wide { node [handler=noop] ${range(210).join(' -> ')} }`,
    'qanat.yaml': source('qanat.yaml').replace('MODEL_URL', url),
  });
  const { qanat } = project;
  const waiting = async (run) => {
    while ((await run.status()).status !== 'waiting') await sleep(50);
    return run;
  };
  const ends = async (run, expected) => {
    const { status, data } = await run.result();
    if (status !== expected) throw new Error(`${run.id}: ${JSON.stringify(data)}`);
  };

  const whole = await waiting(await qanat.start({ pipeline: 'kinds', on_settle: 'deliver' }, { id: 'recorded-whole' }));
  await whole.answer('yes');
  await ends(whole, 'ok');
  const cancelled = await waiting(await qanat.start({ pipeline: 'kinds' }, { id: 'recorded-cancelled' }));
  await cancelled.cancel({ now: true });
  await ends(cancelled, 'cancelled');
  const retried = await waiting(await qanat.retry(cancelled.id, { id: 'recorded-retried' }));
  await retried.answer('no');
  await ends(retried, 'error');
  await ends(await qanat.start({ pipeline: 'long', input: { items: range(1000) } }, { id: 'recorded-long' }), 'ok');
  await qanat.emit('recorded');
  await sleep(6000);

  const client = await lab.client(address);
  const histories = [];
  for await (const { workflowId, runId, type } of client.workflow.list({ query: "WorkflowId != ''" })) {
    // The lab's warm-up run, and the server's own workflows.
    if (workflowId.startsWith('run-') || type.startsWith('temporal-')) continue;
    const history = JSON.parse(historyToJSON(await client.workflow.getHandle(workflowId, runId).fetchHistory()));
    histories.push({ workflowId, type, history });
  }
  const stored = readdirSync(join(project.root, '.qanat/values'), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));
  const files = Object.fromEntries(stored.map((path) => [relative(project.root, path), readFileSync(path, 'utf8')]));
  const anonymous = JSON.stringify({ histories, files }, (key, value) =>
    key === 'identity' || key === 'taskQueue' ? anonymize(value) : value,
  );
  const { version } = JSON.parse(readFileSync(here('../package.json'), 'utf8'));
  writeFileSync(here(`../test/histories/${version}.json.gz`), gzipSync(anonymous, { level: 9 }));
  console.log(
    `Recorded ${histories.length} histories of the types ${[...new Set(histories.map(({ type }) => type))].join(', ')}.`,
  );
} finally {
  await lab.close();
}

/** Identities and sticky queues hold the name of the machine. */
function anonymize(value) {
  if (typeof value === 'string') return 'worker';
  return value.normalName ? { ...value, name: 'sticky' } : value;
}
