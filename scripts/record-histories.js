// Records the histories, and their large values, that test/engine/replay.test.ts replays:
//   node scripts/record-histories.js RELEASE OUTPUT.json.gz [--seeds N] [--first-seed N] SET...
// RELEASE is the folder of a built release. The sets are `kinds`, `coordination`, `concurrent` and `rollover`.
// Run it for a release, and keep the files of earlier releases: they are what proves that their runs still open.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { parseArgs } from 'node:util';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { Lab, range } from '../bench/lab.js';
import { filesIn, fixedProject, openRelease, startFakeModel } from '../test/histories/release.js';
import { concurrent, coordination, kinds, respond, rollover } from '../test/histories/scenarios.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seeds: { type: 'string' }, 'first-seed': { type: 'string' } },
});
const [folder, output, ...sets] = positionals;
const seeds = range(Number(values.seeds ?? 30)).map((index) => index + Number(values['first-seed'] ?? 0));
const release = await openRelease(folder);
const recording = { histories: [], files: {} };
for (const name of sets) await record(name, { kinds, coordination, concurrent, rollover }[name](seeds));

const text = JSON.stringify(recording, anonymize);
JSON.parse(text, (key, value) => {
  if (typeof value === 'string') release.checkAnonymous(key === 'data' ? atob(value) : value);
});
writeFileSync(output, gzipSync(text, { level: 9 }));
const types = new Set(recording.histories.map(({ type }) => type));
console.log(`Recorded ${recording.histories.length} histories of the types ${[...types].join(', ')}.`);

async function record(name, { files, run }) {
  const lab = new Lab();
  try {
    const model = await startFakeModel({ respond });
    lab.defer(model.close);
    const [address, root] = [await lab.tunedServer(), `/tmp/qanat-${name}-${seeds[0]}`];
    const settings = files['qanat.yaml'].replace('MODEL_URL', model.url);
    fixedProject(lab, root, { ...files, note: 'x', 'marks/.keep': '', 'qanat.yaml': settings });
    lab.spawn([release.cli, 'worker'], { cwd: root, env: { ...process.env, TEMPORAL_ADDRESS: address } });
    const qanat = await release.connect({ root, address });
    lab.defer(() => qanat.close());
    await run(qanat);

    const client = await lab.client(address);
    for await (const { workflowId, runId, type } of client.workflow.list({ query: "WorkflowId != ''" })) {
      if (type.startsWith('temporal-')) continue;
      const history = JSON.parse(historyToJSON(await client.workflow.getHandle(workflowId, runId).fetchHistory()));
      recording.histories.push({ workflowId, type, history });
    }
    const stored = join(root, '.qanat/values');
    for (const path of existsSync(stored) ? filesIn(stored) : [])
      recording.files[relative(root, path)] = readFileSync(path, 'utf8');
  } finally {
    await lab.close();
  }
}

/** Identities and sticky queues hold the name of the machine, and stacks hold its paths. */
function anonymize(key, value) {
  if (key === 'stackTrace' || key === 'taskId' || key === 'requestId') return undefined;
  if (key === 'identity') return 'worker';
  return key === 'taskQueue' && value.normalName ? { ...value, name: 'sticky' } : value;
}
