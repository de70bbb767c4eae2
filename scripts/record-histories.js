// Records the histories, and their large values, that test/engine/replay.test.ts replays:
//   node scripts/record-histories.js RELEASE OUTPUT.json.gz [--seeds N] [--first-seed N] SET...
// RELEASE is the folder of a built release. The sets are `kinds`, `coordination`, `concurrent` and `rollover`.
// Run it for a release, and keep the files of earlier releases: they are what proves that their runs still open.
import { writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { gzipSync } from 'node:zlib';
import { range } from '../bench/lab.js';
import { record } from '../test/histories/record.js';
import { openRelease } from '../test/histories/release.js';
import { concurrent, coordination, kinds, rollover } from '../test/histories/scenarios.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { seeds: { type: 'string' }, 'first-seed': { type: 'string' } },
});
const [folder, output, ...sets] = positionals;
const seeds = range(Number(values.seeds ?? 30)).map((index) => index + Number(values['first-seed'] ?? 0));
const release = await openRelease(folder);
const recording = { histories: [], files: {} };
for (const name of sets) {
  const set = { kinds, coordination, concurrent, rollover }[name](seeds);
  const { histories, files } = await record(release, `/tmp/qanat-${name}-${seeds[0]}`, set);
  recording.histories.push(...histories);
  Object.assign(recording.files, files);
}

const text = JSON.stringify(recording, anonymize);
JSON.parse(text, (key, value) => {
  if (typeof value === 'string') release.checkAnonymous(key === 'data' ? atob(value) : value);
});
writeFileSync(output, gzipSync(text, { level: 9 }));
const types = new Set(recording.histories.map(({ type }) => type));
console.log(`Recorded ${recording.histories.length} histories of the types ${[...types].join(', ')}.`);

/** Identities and sticky queues hold the name of the machine, and stacks hold its paths. */
function anonymize(key, value) {
  if (key === 'stackTrace' || key === 'taskId' || key === 'requestId') return undefined;
  if (key === 'identity') return 'worker';
  return key === 'taskQueue' && value.normalName ? { ...value, name: 'sticky' } : value;
}
