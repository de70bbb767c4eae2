// Packs the project that test/upgrade opens, as a release leaves it after `kill -9` of its worker and its server:
//   unshare --map-root-user --uts sh -c 'hostname localhost && node scripts/record-project.js RELEASE OUTPUT.tar.gz'
// RELEASE is the folder of a built release. The server's database holds the host name, hence the namespace.
// Keep the files of earlier releases.
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { here, Lab, range, run } from '../bench/lab.js';
import { filesIn, fixedProject, openRelease, startFakeModel } from '../test/histories/release.js';

const ROOT = '/tmp/qanat-upgrade';
const SOURCE = here('../test/upgrade/project');
/** One item in each of two slices, and the two that the last slice has slots for. */
const HELD_ITEMS = [100, 1100, 2100, 2200];

const [folder, output] = process.argv.slice(2);
const release = await openRelease(folder);
const options = { cwd: ROOT, env: { ...process.env, TEMPORAL_ADDRESS: undefined } };
const cli = (...args) => run(process.execPath, [release.cli, ...args], options);
const path = (name) => join(ROOT, name);
const lines = (name) => (fs.existsSync(path(name)) ? fs.readFileSync(path(name), 'utf8').trim().split('\n') : []);

const lab = new Lab();
try {
  const model = await startFakeModel({ respond });
  lab.defer(model.close);
  const files = Object.fromEntries(
    filesIn(SOURCE).map((file) => [relative(SOURCE, file), fs.readFileSync(file, 'utf8')]),
  );
  fixedProject(lab, ROOT, {
    ...files,
    'effects/race': '',
    'qanat.yaml': files['qanat.yaml'].replace('MODEL_URL', model.url),
  });
  lab.defer(() => cli('down'));
  lab.defer(() => fs.writeFileSync(path('go'), ''));
  const worker = lab.spawn([release.cli, 'up', '--foreground'], options);
  await until(() => lines('.qanat/server.json').join().includes('namespaceId'));

  const qanat = await release.connect({ root: ROOT });
  await closeRuns(qanat);
  await openRuns(qanat, model);
  await qanat.close();

  worker.kill('SIGKILL');
  await once(worker, 'exit');
  process.kill(JSON.parse(lines('.qanat/server.json').join()).server.pid, 'SIGKILL');
  // The commands outlive their worker, and only their spools hold their results.
  fs.writeFileSync(path('go'), '');
  await until(() => lines('ended').length === lines('held').length);
  await sleep(2000);
  await pack();
} finally {
  await lab.close();
}

function respond({ prompt, turn }) {
  const name = /^Use a tool for (\w+)/.exec(prompt)?.[1];
  if (!name) return undefined;
  if (name === 'failed' && turn === 2) return 'used';
  if (turn === 2) return new Promise(() => {});
  const usage = name === 'capped' ? { input: 300_000, output: 0 } : undefined;
  return { calls: [{ name: 'shell', args: { command: `sh effect ${name} tool` } }], usage };
}

async function closeRuns(qanat) {
  const start = (pipeline, id = pipeline) => qanat.start({ pipeline, on_settle: 'deliver' }, { id });
  const results = {};
  for (const name of ['closed', 'drawn', 'failed', 'race']) results[name] = await (await start(name)).result();
  const cancelled = await start('question', 'cancelled');
  await until(async () => (await cancelled.summary()).status === 'waiting');
  await cancelled.cancel();
  results.cancelled = await cancelled.result();
  await until(async () => (await qanat.inbox()).length === 5);
  await qanat.acknowledge('drawn');
  fs.writeFileSync(path('results.json'), JSON.stringify(results));
}

async function openRuns(qanat, model) {
  const start = (pipeline, input) => qanat.start({ pipeline, input }, { id: pipeline });
  const items = range(2500).map((index) =>
    index % 100 === 0 ? { name: `i${index}`, mode: HELD_ITEMS.includes(index) ? 'hold' : 'pass' } : null,
  );
  const [question, questions] = [await start('question'), await start('questions')];
  await start('slices', { items });
  for (const name of ['walk', 'branches', 'capped']) await start(name);
  await until(async () => (await question.summary()).questions?.length === 1);
  await until(async () => (await questions.summary()).questions?.length === 2);
  await until(() => model.requests.some(({ prompt, turn }) => prompt.includes('capped') && turn === 2));
  await until(() => lines('held').length === HELD_ITEMS.length + 2);
  // Time for normal activities to adopt what is in flight.
  await sleep(3000);
}

async function until(probe) {
  for (const deadline = Date.now() + 120_000; !(await probe()); await sleep(100))
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${probe}`);
}

async function pack() {
  for (const name of ['embedded.log', 'daemon']) fs.rmSync(path(`.qanat/${name}`), { recursive: true });
  fs.writeFileSync(path('qanat.yaml'), fs.readFileSync(join(SOURCE, 'qanat.yaml')));
  hideBootId();
  for (const file of filesIn(ROOT).filter((each) => fs.lstatSync(each).isFile()))
    release.checkAnonymous(fs.readFileSync(file, 'latin1'), file);
  await run(
    'tar',
    ['--create', '--gzip', '--owner=0', '--group=0', '--numeric-owner', '--file', resolve(output), '.'],
    { cwd: ROOT },
  );
}

/** The ids of workers begin with a digest of the boot. With another, the project opens alike on every machine. */
function hideBootId() {
  const boot = fs.readdirSync(path('.qanat/processes'))[0].split('-').slice(0, 2).join('-');
  const hide = (text) => text.replaceAll(boot, boot.replace(/\w/g, '0'));
  for (const file of ['journal', 'processes'].flatMap((name) => filesIn(path(`.qanat/${name}`)))) {
    const stats = fs.lstatSync(file);
    const text = stats.isSymbolicLink() ? fs.readlinkSync(file) : stats.isFile() ? fs.readFileSync(file, 'utf8') : '';
    if (hide(text) === text) continue;
    fs.rmSync(file);
    if (stats.isFile()) fs.writeFileSync(file, hide(text), { mode: stats.mode });
    else fs.symlinkSync(hide(text), file);
  }
  for (const id of fs.readdirSync(path('.qanat/processes')))
    fs.renameSync(path(`.qanat/processes/${id}`), path(`.qanat/processes/${hide(id)}`));
}
