// Each feature, small and large. The model is the tests' fake one, in a process of its own.
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from '../dist/dsl/index.js';
import { CLI, ECHO, echoes, fanOut, here, pipeline, range, SANDBOX_OFF } from './lab.js';
import { alternate, bound, compare, inLanes, median, medianTime, report, show, time } from './measure.js';

async function modelConfig(lab, delayMs) {
  const model = lab.spawn([here('../scripts/fake-model.js'), '--delay', delayMs], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const [url] = await once(createInterface(model.stdout), 'line');
  const models = `models: {default: {provider: openai-compatible, base_url: "${url}", model: fake}}`;
  return { 'qanat.yaml': `${models}\nsafety: {spawn: {max_pipeline_spawns: 1000}}\n` };
}

/** Times one job through each way in. */
async function everyDoor(lab, address, project, title, name, input, expected) {
  const [mcp, client] = [await lab.mcp(project), await lab.client(address)];
  const start = () => ({
    taskQueue: project.taskQueue,
    workflowId: crypto.randomUUID(),
    args: [{ pipeline: name, input }],
  });
  const times = await alternate({
    library: [() => project.output({ pipeline: name, input }), expected],
    client: [async () => (await client.workflow.execute('runPipeline', start())).output, expected],
    MCP: [
      async () =>
        (await mcp.callTool({ name: 'run_pipeline', arguments: { name, input } })).structuredContent.data.output,
      expected,
    ],
    CLI: [
      async () =>
        JSON.parse(await project.cli('run', name, '--json', '--input-json', JSON.stringify(input))).data.output,
      expected,
    ],
  });
  report(title, ...Object.entries(times).map(([door, each]) => `${door} ${show(median(each))}`));
}

const chain = (count) =>
  `digraph chain {\n${range(count)
    .map((n) => `n${n} [handler=shell, prompt="echo ${n}"]\n`)
    .join('')}${range(count)
    .map((n) => `n${n}`)
    .join(' -> ')}\n}`;
const dag = (count, step) => {
  const needs = (n) =>
    [...new Set([n - 1 - (n % 7), n >> 1])].filter((need) => need >= 0 && need < n).map((need) => `n${need}`);
  const nodes = range(count).map((n) => `        n${n}: {needs: [${needs(n)}], do: ${step(n)}}\n`);
  return `pipeline: dag\nsteps:\n  - graph:\n      nodes:\n${nodes.join('')}`;
};
const command = (n) => `{shell: {command: echo ${n}}}`;

export async function agents(lab) {
  const quick = await lab.project(undefined, await modelConfig(lab, 0));
  const turns = pipeline([`fold: {over: items, init: "''", do: {agent: {prompt: "turn {item}"}}, output: last}`]);
  await quick.output(turns, { items: range(5) });
  const ms = await medianTime(() => quick.output(turns, { items: range(100) }), 'turn 99');
  bound('an agent turn on the embedded server, with a model that answers at once', ms / 100, 60, 'ms');

  const slow = await lab.project(undefined, await modelConfig(lab, 1000));
  const asks = fanOut('{agent: {prompt: "{item}"}}', 20);
  const total = await medianTime(() => slow.output(asks, { items: range(100) }), range(100).map(String));
  bound('100 agent steps of 1 s, 20 at a time', total / 1000, 8, 's');
}

export async function graphs(lab) {
  const project = await lab.project(await lab.tunedServer(), { 'qanat.yaml': SANDBOX_OFF });
  const large = dag(1000, command);
  bound('validating a graph of 1,000 nodes', await medianTime(() => parse(large).name, 'dag', 7), 200, 'ms');
  bound('validating a DOT file of 1,000 nodes', await medianTime(() => parse(chain(1000)).name, 'chain', 7), 200, 'ms');
  const times = await alternate(
    {
      yaml: [() => project.output(echoes(200)), 199],
      dot: [() => project.output(chain(200)), '199\n'],
      small: [() => project.output(dag(100, command)), 99],
      large: [() => project.output(large), 999],
      smallDot: [() => project.output(chain(100)), '99\n'],
      largeDot: [() => project.output(chain(1000)), '999\n'],
    },
    5,
  );
  compare('a DOT chain of 200 commands, against the same in YAML', times.dot, times.yaml, '<= 1.1');
  compare('a graph of 1,000 commands, against 100', times.large, times.small, '<= 12');
  compare('a DOT chain of 1,000 commands, against 100', times.largeDot, times.smallDot, '<= 12');
}

export async function doorsByFeature(lab) {
  const address = await lab.tunedServer();
  const everything = here('../node_modules/@modelcontextprotocol/server-everything/dist/index.js');
  const { 'qanat.yaml': models } = await modelConfig(lab, 0);
  const counted = (name, step) => fanOut(step).replace('bench', name).replace('value: pipe', 'value: count(pipe)');
  const project = await lab.project(address, {
    'qanat.yaml': `${models}mcp_servers: {demo: {command: "${process.execPath}", args: ["${everything}"]}}`,
    'pipelines/commands.yaml': counted('commands', ECHO),
    'pipelines/agents.yaml': counted('agents', '{agent: {prompt: "{item}"}}'),
    'pipelines/tools.yaml': counted('tools', '{tool: {name: demo__echo, args: {message: !expr str(item)}}}'),
    'pipelines/dag.yaml': dag(300, command),
    'pipelines/chain.dot': chain(100),
  });
  for (const [name, what] of Object.entries({
    commands: 'sandboxed commands',
    agents: 'agent steps',
    tools: 'MCP tool calls',
  })) {
    for (const count of [3, 300])
      await everyDoor(lab, address, project, `${count} ${what}`, name, { items: range(count) }, count);
  }
  await everyDoor(lab, address, project, 'a graph of 300 commands', 'dag', {}, 299);
  await everyDoor(lab, address, project, 'a DOT chain of 100 commands', 'chain', { input: '' }, '99\n');
}

export async function retry(lab) {
  const project = await lab.project(await lab.tunedServer(), { 'qanat.yaml': SANDBOX_OFF });
  const times = [];
  for (const count of [1000, 10_000]) {
    const { run_id: id } = await project.result(fanOut(ECHO), { items: range(count) });
    times.push([
      await medianTime(async () => (await (await project.qanat.retry(id)).result()).data.output, range(count)),
    ]);
  }
  compare('a retry that reuses 10,000 commands, against 1,000', times[1], times[0], '<= 12');
}

export async function registry(lab) {
  const address = await lab.tunedServer();
  const files = (count) => Object.fromEntries(range(count).map((n) => [`pipelines/p${n}.yaml`, echoes(1, `p${n}`)]));
  const [small, large] = [await lab.project(address, files(1)), await lab.project(address, files(1000))];
  const side = (project) => [() => project.output({ pipeline: 'p0' }), 0];
  const times = await alternate({ small: side(small), large: side(large) }, 21);
  compare('a run from a registry of 1,000 files, against one file', times.large, times.small, '<= 2');
  report('`qanat list` of 1,000 files', show(await medianTime(() => large.cli('list'), /p999/)));
  const mcp = await lab.mcp(large);
  report(
    'MCP `tools/list` of 1,000 files',
    show(await medianTime(async () => (await mcp.listTools()).tools.length > 1000, true)),
  );
}

export async function storedRuns(lab) {
  const project = await lab.project(await lab.tunedServer(), {
    'pipelines/pure.yaml': pipeline(['transform: {value: "1"}'], 'pure'),
  });
  const times = [];
  for (const more of [100, 9900]) {
    await inLanes(more, 20, () => project.output({ pipeline: 'pure' }));
    times.push([await medianTime(() => project.cli('runs'), /pure/, 7)]);
  }
  compare('`qanat runs` with 10,000 runs stored, against 100', times[1], times[0], '<= 1.5');
}

/** The time until a command's first output, which must match `expected`. The command is then ended. */
function untilFirstOutput(lab, project, args, expected) {
  const firstOutput = async () => {
    const command = lab.spawn([CLI, ...args], { ...project.options, stdio: ['ignore', 'pipe', 'inherit'] });
    const [line] = await Promise.race([once(createInterface(command.stdout), 'line'), once(command, 'close')]);
    command.kill();
    return String(line);
  };
  return medianTime(firstOutput, expected, 7);
}

async function reading(lab, project, count) {
  const { run_id: id } = await project.result(fanOut(ECHO), { items: range(count) });
  const run = `a closed run of ${count.toLocaleString('en')} items`;
  const timeOf = (args, expected) => untilFirstOutput(lab, project, args, expected);
  bound(`\`qanat status\` of ${run} begins to print`, await timeOf(['status', id], / ok /), 1000, 'ms');
  bound(`\`qanat logs\` of ${run} begins to print`, await timeOf(['logs', id], /do\[\d+\].* \| \d+$/), 1000, 'ms');
  const lastItem = ['status', id, '--step', `steps[0].do[${count - 1}]`];
  report('`qanat status --step` of its last item', show(await timeOf(lastItem, /shell, ok/)));
}

export async function watching(lab) {
  const project = await lab.project(await lab.tunedServer(), { 'qanat.yaml': SANDBOX_OFF });
  const run = await project.qanat.start({ definition: fanOut(ECHO), input: { items: range(100_000) } });
  await sleep(20_000);
  report(
    '`qanat status` of a running 100,000-item run',
    show(await medianTime(() => project.cli('status', run.id), /100,?000/, 7)),
  );
  report(
    'one look at its live progress',
    show(await medianTime(async () => (await run.progress()).steps.length, 1, 7)),
  );
  await run.cancel();
  report('from cancelling it to its end', show(await time(async () => (await run.result()).status, 'cancelled')));
  await reading(lab, project, 100_000);
}
