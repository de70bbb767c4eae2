// Qanat against the hand-written workflows, each through a connected client.
import { ECHO, echoes, fanOut, pipeline, range, run, SANDBOX_OFF, SANDBOX_ON } from './lab.js';
import { alternate, bound, compare, inLanes, median, time } from './measure.js';

async function sameServer(lab) {
  const address = await lab.tunedServer();
  const files = { 'pipelines/three.yaml': echoes(3, 'three') };
  return {
    plain: await lab.baseline(address),
    open: await lab.project(address, { ...files, 'qanat.yaml': SANDBOX_OFF }),
    sandboxed: await lab.project(address, { 'qanat.yaml': SANDBOX_ON }),
  };
}

export async function sequence(lab) {
  const { plain, open, sandboxed } = await sameServer(lab);
  const defaults = await lab.baseline(await lab.plainServer());
  const shipped = await lab.project(undefined, { 'qanat.yaml': SANDBOX_ON });
  const definition = echoes(200);
  const times = await alternate({
    plain: [() => plain.execute('sequence', 200), 199],
    open: [() => open.output(definition), 199],
    sandboxed: [() => sandboxed.output(definition), 199],
    defaults: [() => defaults.execute('sequence', 200), 199],
    shipped: [() => shipped.output(definition), 199],
  });
  compare('200 commands in sequence, same server, sandbox off', times.open, times.plain, '>= 2.5');
  compare('the same, as shipped, sandbox on', times.shipped, times.defaults, '>= 8');
  bound('what the sandbox adds to a command', (median(times.sandboxed) - median(times.open)) / 200, 6, 'ms');
}

async function fanOutOf(lab, count) {
  const { plain, open, sandboxed } = await sameServer(lab);
  // A whole round would take minutes, so the warm-up is a shorter run.
  await Promise.all([
    plain.execute('window', 1000),
    ...[open, sandboxed].map((each) => each.output(fanOut(ECHO), { items: range(1000) })),
  ]);
  const items = range(count);
  const xargs = async () => (await run('sh', ['-c', `seq ${count} | xargs -P8 -I{} sh -c 'echo {}' | wc -l`])).trim();
  const times = await alternate(
    {
      window: [() => plain.execute('window', count), items],
      open: [() => open.output(fanOut(ECHO), { items }), items],
      xargs: [xargs, String(count)],
      sandboxed: [() => sandboxed.output(fanOut(ECHO), { items }), items],
      // A child for each of 10,000 items does not fit into one history.
      ...(count <= 1000 && { children: [() => plain.execute('childPerItem', count), items] }),
    },
    undefined,
    false,
  );
  const title = `${count.toLocaleString('en')} commands, eight at a time`;
  compare(`${title}, sandbox off, against a window`, times.open, times.window, '>= 3');
  if (times.children) compare('the same, against a child per item', times.open, times.children, '>= 10');
  compare('the same, against `xargs -P8`', times.open, times.xargs, '<= 5');
  compare(`${title}, sandbox on, against a window`, times.sandboxed, times.window, '>= 2');
}

export const fanOut1k = (lab) => fanOutOf(lab, 1000);
export const fanOut10k = (lab) => fanOutOf(lab, 10_000);

export async function manyRuns(lab) {
  const plain = await lab.baseline(await lab.tunedServer());
  const shipped = await lab.project(undefined, { 'pipelines/three.yaml': echoes(3, 'three') });
  const many = (work, result) => [() => inLanes(200, 20, work), Array(200).fill(result)];
  const times = await alternate({
    bare: many(() => plain.execute('bare'), 0),
    plain: many(() => plain.execute('sequence', 3), 2),
    ours: many(() => shipped.output({ pipeline: 'three' }), 2),
  });
  compare('200 three-step runs, 20 at a time, as shipped', times.ours, times.plain, '>= 2');
  compare('the same, against 200 workflows that do nothing', times.ours, times.bare, '<= 1.3');
}

export async function afterBurst(lab) {
  const shipped = await lab.project(undefined, {
    'pipelines/three.yaml': echoes(3, 'three'),
    'pipelines/one.yaml': echoes(1, 'one'),
  });
  const burst = await Promise.all(range(800).map(() => shipped.qanat.start({ pipeline: 'three' })));
  const quick = () => time(() => shipped.cli('run', 'one'), '0\n');
  bound('`qanat run` of one command, once a burst of 800 runs has been started', (await quick()) / 1000, 2, 's');
  await time(() => inLanes(800, 20, async (at) => (await burst[at].result()).data.output), Array(800).fill(2));
  bound('the same, once they have ended', (await quick()) / 1000, 2, 's');
}

export async function fileReads(lab) {
  const { plain, open } = await sameServer(lab);
  const read = '{tool: {name: file__read, args: {path: note}}}';
  const definition = fanOut(read).replace('value: pipe', 'value: "map(pipe, file -> file.content)"');
  const all = Array(10_000).fill('x');
  const times = await alternate({
    plain: [() => plain.execute('readWindow', all.length), all],
    ours: [() => open.output(definition, { items: range(all.length) }), all],
  });
  compare('10,000 `file__read` steps in a fan-out', times.ours, times.plain, '>= 3');
}

export async function transforms(lab) {
  const open = await lab.project(await lab.tunedServer(), {});
  const items = range(1000);
  const million = items.flatMap(() => items);
  const sum = (over) =>
    pipeline([`fold: {over: "${over}", init: "0", do: {transform: {value: acc + item}}, output: sum}`]);
  const times = await alternate(
    {
      ours: [() => open.output(sum('flatten(map(items, n -> items))'), { items }), 499_500_000],
      // The same run with its list made, and nothing folded.
      startUp: [() => open.output(sum('slice(flatten(map(items, n -> items)), 0, 0)'), { items }), 0],
      plain: [() => million.reduce((acc, item) => acc + item, 0), 499_500_000],
    },
    9,
  );
  const work = times.ours.map((ms, round) => ms - times.startUp[round]);
  compare('a fold of 1,000,000 transforms, less start-up, against plain JavaScript', work, times.plain, '<= 20');
}

export async function workers(lab) {
  const address = await lab.tunedServer();
  const [one, two] = [
    await lab.project(address, { 'qanat.yaml': SANDBOX_OFF }),
    await lab.project(address, { 'qanat.yaml': SANDBOX_OFF }, { workers: 2 }),
  ];
  const items = range(3000);
  const side = (project) => [() => project.output(fanOut(ECHO), { items }), items];
  const times = await alternate({ one: side(one), two: side(two) });
  compare('3,000 commands on two workers, against one worker', times.two, times.one, '<= 1.2');
}
