// The runs that scripts/record-histories.js records. Each set gives its project's files, and a function that runs them.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { range } from '../../bench/lab.js';
import { randomFrom, randomPipeline } from './random-pipelines.js';

const source = (name) => readFileSync(new URL(name, import.meta.url), 'utf8');
const pipelines = (...names) => Object.fromEntries(names.map((name) => [`pipelines/${name}`, source(name)]));

async function waiting(run) {
  while ((await run.status()).status !== 'waiting') await sleep(50);
  return run;
}

async function ends(run, expected) {
  const { status, data } = await run.result();
  if (status !== expected) throw new Error(`${run.id}: ${JSON.stringify(data)}`);
}

/** Every kind of step and every type of workflow, once. */
export const kinds = () => ({
  files: {
    ...pipelines('kinds.yaml', 'long.yaml', 'leaf.yaml', 'walk.dot'),
    'pipelines/wide.dot': `digraph wide { node [handler=noop] ${range(210).join(' -> ')} }`,
    'qanat.yaml': source('qanat.yaml'),
  },
  async run(qanat) {
    const whole = await qanat.start({ pipeline: 'kinds', on_settle: 'deliver' }, { id: 'recorded-whole' });
    await (await waiting(whole)).answer('yes');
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
  },
});

/** The workflow types of locks, events, `repeat` and `undo`. */
export const coordination = () => ({
  files: {
    'qanat.yaml': 'shell: {sandbox: "off"}',
    'pipelines/deploy.yaml': `pipeline: deploy
concurrency: {key: deploy}
steps:
  - for_each:
      items: [1, 2, 3]
      on_error: abort
      do: {shell: {command: echo 1, concurrency: {key: item, limit: 2}, undo: {shell: {command: cat}}}}
      collect: {wait: {event: Go, key: !expr run.id}}
  - repeat:
      init: 0
      do: {steps: [{sleep: {for: 0}}, {transform: {value: acc + 1}}], undo: {transform: {value: pipe}}}
      until: false
      max: 230
`,
  },
  async run(qanat) {
    const start = (id) => qanat.start({ pipeline: 'deploy' }, { id });
    const waitsFor = async (run, what) => {
      while (!(await run.summary()).waits?.some((wait) => what in wait)) await sleep(50);
    };
    const terminated = await start('recorded-terminated');
    await waitsFor(terminated, 'event');
    const failed = await start('recorded-undone');
    await waitsFor(failed, 'lock');
    await qanat.link.call(({ client }) => client.workflow.getHandle(terminated.id).terminate());
    await qanat.emit('Go', {}, { key: failed.id });
    await ends(failed, 'error');
  },
});

const settings = (capped) => `
models:
  default: {provider: openai-compatible, base_url: "MODEL_URL", model: fake, price: {input: 1, output: 1}}
shell: {sandbox: "off"}
safety:
  spawn: {max_pipeline_spawns: 0}
  pipelines: {${capped.map((name) => `${name}: {max_cost_usd: 0.03, max_pipeline_spawns: 12}`).join(', ')}}
validators:
  - {id: passes, node: n1, kind: command, cmd: "true"}
  - {id: reads, node: n0b1, kind: tool_call, tool: file__read, args: {path: note}}
  - {id: objects, node: n2, kind: file_exists, path: missing, required: false}
  - {id: last, kind: file_exists, path: note}
`;

const SCHEMA_AND_TEXT = [{ result: { code: 1 } }, { error: { kind: 'shell', message: 'Stubbed' } }, { result: { code: 2 } }];
const TEST_STUBS = [
  { tool: 'agent', calls: SCHEMA_AND_TEXT },
  { tool: 'ask', result: 'yes' },
];

/** Random pipelines, which are answered, cancelled, stubbed and retried at random. */
export function concurrent(seeds) {
  const made = seeds.map((seed) => ({ seed, capped: seed % 4 === 0, ...randomPipeline(seed) }));
  // Caps are set by registered name. The other pipelines stay out of the registry, which is read at each launch.
  const folderOf = ({ capped, name }) => (capped ? 'pipelines' : name);
  const files = made.flatMap((each) => Object.entries(each.files).map(([name, text]) => [`${folderOf(each)}/${name}`, text]));

  async function runOne(qanat, each) {
    const random = randomFrom(each.seed + 1_000_000);
    const order = {
      ...(each.capped ? { pipeline: each.name } : { file: `${each.name}/${each.main}` }),
      input: { input: 'text' },
      ...(each.seed % 7 === 3 && { stubs: TEST_STUBS, real: [{ step: 'steps[0]' }, { tool: 'shell' }] }),
    };
    let run = await qanat.start(order, { id: each.name });
    const refusal = await run.admitted();
    if (refusal) throw new Error(`${each.name}: ${JSON.stringify(refusal.data.error)}`);
    if (random() < 0.2) await sleep(1000 * random()).then(() => run.cancel({ now: random() < 0.5 }));
    for (let retries = 0; ; retries++) {
      const { status, data } = await answerAll(run, random);
      if (retries === 2 || order.real || (status === 'ok' && (retries > 0 || random() < 0.6))) return;
      const step = data.error?.step;
      const changes = status === 'ok' ? { from: 'steps[1]' } : step && random() < 0.3 ? { set: { [step]: { code: 3 } } } : {};
      if (status === 'ok' && each.main.endsWith('.dot')) return;
      run = await qanat.retry(run.id, { ...changes, id: `${each.name}-retry${retries}` }).catch(unlessInvalid);
      if (!run) return;
    }
  }

  return {
    files: { ...Object.fromEntries(files), 'qanat.yaml': settings(made.filter(({ capped }) => capped).map(({ name }) => name)) },
    async run(qanat) {
      const queue = made.values();
      await Promise.all(
        range(4).map(async () => {
          for (const each of queue) await runOne(qanat, each);
        }),
      );
    },
  };
}

/** A question may expire before its answer arrives, and a retry may be refused. */
function unlessInvalid(error) {
  if (!['invalid', 'in_doubt', 'stale'].includes(error.kind)) throw error;
}

async function answerAll(run, random) {
  const result = run.result();
  while (!(await Promise.race([result, sleep(300)]))) {
    // It queries the run's workflows, which can end their tasks early.
    for (const { step } of (await run.status()).data.questions ?? [])
      await run.answer(random() < 0.85 ? 'yes' : 'no', { step }).catch(unlessInvalid);
  }
  return result;
}

/**
 * Effects that fill a history, so that every kind of loop rolls over into children. It takes 1,500 local effects, or
 * 250 of a portable pipeline.
 */
export function rollover() {
  const echo = (text) => `{shell: {command: echo ${text}}}`;
  const yaml = (name, portable, steps) => [
    `pipelines/${name}.yaml`,
    `pipeline: ${name}\nportable: ${portable}\nsteps: [${steps.join(', ')}]`,
  ];
  const forEach = (count, width, ...steps) =>
    `{for_each: {items: [${range(count)}], max_parallel: ${width}, on_error: continue, do: {steps: [${steps}]}, collect: {transform: {value: count(pipe)}}}}`;
  const uneven = [
    '{shell: {if: item < 2, command: sleep 3}}',
    '{fail: {if: item == 7, message: Not this one}}',
    '{shell: {if: item < 6 or item / 250 == 4 or item == 65, command: echo item}}',
  ];
  const nodeBody = (index) => {
    if (index % 40 === 0) return `{steps: [${echo(index)}, ${echo('again')}]}`;
    return index < 270 ? echo(index) : '{transform: {value: "1"}}';
  };
  const chains = range(470).map((index) => `n${index}: {do: ${nodeBody(index)}, needs: [${index < 3 ? '' : `n${index - 3}`}]}`);
  const dot = (name, count, commands) => {
    const nodes = range(count).map((index) => `w${index} [${index < commands ? `handler=shell, prompt="echo ${index}"` : 'handler=noop'}]`);
    const edges = range(count + 1).map((index) => `w${index}`).join(' -> ');
    return [`pipelines/${name}.dot`, `digraph ${name} {\n${nodes.join('\n')}\nw${count} [prompt="tools last"]\n${edges}\n}`];
  };
  const call = (name) => `{call: {pipeline: ${name}, pass: {input: "'text'"}}}`;
  const files = Object.fromEntries([
    yaml('sequence', true, [
      ...range(247).map(echo),
      forEach(4500, 8, uneven[2]),
      ...range(9).map(echo),
      '{shell: {command: "! mkdir marks/sequence"}}',
    ]),
    yaml('fold', false, [
      `{fold: {items: [${range(1520)}], init: "0", do: {tool: {name: file__glob, args: {pattern: note}}}, output: last}}`,
      forEach(3, 2, echo('late')),
      call('short'),
    ]),
    yaml('slices', false, [forEach(2300, 4, ...uneven), forEach(70, 60, ...uneven)]),
    yaml('graph', true, [`{graph: {nodes: {${chains.join(', ')}}}}`]),
    yaml('walk', true, [call('long')]),
    dot('long', 470, 260),
    dot('short', 5, 3),
    yaml('forgets', false, ['{agent: {prompt: tools flaky forgets}}']),
  ]);
  return {
    files: { ...files, 'qanat.yaml': settings([]) },
    async run(qanat) {
      const start = (pipeline) => qanat.start({ pipeline }, { id: `rollover-${pipeline}` });
      const oks = await Promise.all(['fold', 'slices', 'graph', 'walk'].map(start));
      await ends(await start('sequence'), 'error');
      // The retry reuses the first turn, so its worker is asked to go on with a conversation that it never had.
      await ends(await start('forgets'), 'error');
      await ends(await qanat.retry('rollover-forgets', { id: 'rollover-forgets-retry' }), 'ok');
      for (const run of oks) await ends(run, 'ok');
    },
  };
}

const failed = new Set();

/** The words of a prompt say what the model does. */
export async function respond({ system, prompt, turn }) {
  const words = `${system} ${prompt}`;
  if (/\bslow (tools )?p\d/.test(words)) await sleep(700);
  if (/JSON array/.test(words)) return { json: range(3).map((index) => ({ task: `task ${index}`, label: `label ${index}` })) };
  if (turn === 1 && /\btools (p\d|flaky|last)/.test(words)) return { calls: [{ name: 'file__read', args: { path: 'note' } }] };
  if (!/\bflaky /.test(words) || failed.has(words)) return undefined;
  failed.add(words);
  return { status: 400, text: 'Not this time' };
}
