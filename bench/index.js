// `npm run bench` runs every suite, one at a time. `npm run bench -- NAME...` runs these files or suites.
import { cpus, totalmem } from 'node:os';
import { Lab } from './lab.js';
import { report } from './measure.js';

const FILES = [
  'engine',
  'doors',
  'features',
  'models',
  'cache',
  'webhooks',
  'coordination',
  'coding',
  'recovery',
  'size',
  'dashboard',
  'data',
];
const wanted = process.argv.slice(2);

console.log(
  `${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}\n`,
);
report('work', 'Qanat', 'against', 'ratio', 'target');
for (const file of FILES) {
  for (const [name, suite] of Object.entries(await import(`./${file}.js`))) {
    if (wanted.length > 0 && !wanted.includes(file) && !wanted.includes(name)) continue;
    const lab = new Lab();
    await suite(lab).finally(() => lab.close());
  }
}
