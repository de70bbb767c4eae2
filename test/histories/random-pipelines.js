// Seeded pipelines in which unlike steps run at once in one workflow. Their sleeps are equal, so several effects end in
// one workflow task, and the order of the next commands then depends on how the interpreter chains its promises.
import { range } from '../../bench/lab.js';

/** Gives numbers from 0 up to 1, the same ones for the same seed. */
export function randomFrom(seed) {
  let state = seed * 7919 + 1;
  const next = () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
  next();
  return next;
}

/** The files of the pipeline `p<seed>` and of its callees. It is a DOT file for every fifth seed. */
export function randomPipeline(seed) {
  const random = randomFrom(seed);
  const between = (low, high) => low + Math.floor(random() * (high - low + 1));
  const pick = (...options) => options[between(0, options.length - 1)];
  const maybe = (chance, text) => (random() < chance ? text : '');
  const some = (low, high, make) => range(between(low, high)).map(make);
  const files = {};
  let names = 0;
  const fresh = () => `p${seed}x${names++}`;

  const quick = () => `echo ${fresh()}`;
  // The second is too slow for a local activity.
  const slow = () => `sleep ${pick(0.1, 0.1, 0.7)}; ${quick()}`;
  const failsOnce = () => `${maybe(0.5, 'sleep 0.1; ')}! mkdir marks/${fresh()} 2>/dev/null`;
  const prompt = () => `${pick('plain', 'plain', 'slow', 'tools', 'slow tools', 'tools flaky')} ${fresh()}`;
  const retry = () => `, retry: {attempts: ${between(2, 3)}, delay: ${pick(0, '100ms', '100ms')}}`;

  const leaves = [
    () => `{shell: {command: "${quick()}"${maybe(0.1, ', reuse: false')}}}`,
    () => `{shell: {command: "${quick()}", schema: Answer, parse: full}}`,
    () => `{shell: {command: "${slow()}"}}`,
    () => `{shell: {command: "${slow()}"${maybe(0.3, ', timeout: 400ms')}}}`,
    () => `{shell: {command: "${failsOnce()}"${maybe(0.7, retry())}}}`,
    () => `{sleep: {for: ${pick(0, '50ms', '300ms')}}}`,
    () => `{shell: {command: "${quick()}", undo: {shell: {command: "${quick()}"}}}}`,
    () => `{shell: {command: "${quick()}", concurrency: {key: ${pick('left', 'right')}}}}`,
    () => '{tool: {name: file__read, args: {path: note}}}',
    () => `{tool: {name: file__write, args: {path: out/${fresh()}, content: x}}}`,
    () => `{agent: {prompt: ${prompt()}${maybe(0.5, `, timeout: ${pick('1m', '1m', '150ms')}`)}${maybe(0.3, retry())}}}`,
    () => `{agent: {prompt: plain ${fresh()}, schema: Answer${maybe(0.5, ', timeout: 1m')}}}`,
    () => `{transform: {value: "'${fresh()}'"${maybe(0.3, ', if: "false"')}}}`,
    () =>
      pick(
        `{ask: {prompt: ${fresh()}${maybe(0.5, ', choices: [yes, no]')}${maybe(0.3, ', timeout: never')}}}`,
        `{ask: {prompt: ${fresh()}, timeout: ${pick('1h', '100ms')}}}`,
        `{fail: {message: ${fresh()}, if: "${random() < 0.3}"}}`,
      ),
  ];

  const onError = () => `on_error: ${pick('continue', 'continue', 'abort', 'retry(1)')}`;
  const collect = () => `collect: ${pick('{transform: {value: pipe}}', '{shell: {command: cat}}')}`;
  const sequence = (depth) => `[${some(2, 3, () => step(depth)).join(', ')}]`;
  const nested = {
    steps: (depth) => `{steps: ${sequence(depth)}}`,
    call: (depth) => `{call: {pipeline: ${yaml(fresh(), () => sequence(depth))}}}`,
    match: (depth) => `{match: {on: "1", cases: {1: {pipeline: ${yaml(fresh(), () => `[${step(depth)}]`)}}}}}`,
    dot: () => `{call: {pipeline: ${dot(fresh())}, pass: {input: "'text'"}}}`,
    fold: (depth) => `{fold: {items: [1, 2], init: "0", do: ${step(depth)}, output: ${fresh()}}}`,
    repeat: (depth) => `{repeat: {do: ${step(depth)}, until: "${random() < 0.8}", max: 2}}`,
    forEach: (depth) =>
      `{for_each: {items: [${range(between(2, 4))}], max_parallel: ${pick(2, 8)}, ${maybe(0.3, `rate: ${pick('20/s', '1/s')}, `)}${onError()}, do: {steps: ${sequence(depth)}}, ${collect()}}}`,
    parallel: (depth) =>
      `{parallel: {${onError()}, branches: {${some(2, 4, (index) => `b${index}: ${step(depth)}`).join(', ')}}, ${collect()}}}`,
    graph(depth) {
      const nodes = some(4, depth > 0 ? 7 : 5, (index) => {
        const needs = index < 3 ? [] : range(index).filter(() => random() < 0.5);
        const keys = [
          `do: ${step(depth)}`,
          needs.length > 0 && `needs: [${needs.map((need) => `n${need}`)}]`,
          needs.length > 1 && maybe(0.6, 'join: any'),
          maybe(0.5, 'continue_on_fail: true'),
          maybe(0.08, 'end: true'),
          maybe(0.05, 'if: "false"'),
        ];
        return `n${index}: {${keys.filter(Boolean).join(', ')}}`;
      });
      return `{graph: {nodes: {${nodes.join(', ')}}${maybe(0.2, ', max_parallel: 2')}}}`;
    },
  };

  function step(depth) {
    if (depth <= 0 || random() < (depth > 1 ? 0.4 : 0.75)) return pick(...leaves)();
    return pick(...Object.values(nested), nested.call, nested.steps)(depth - 1);
  }

  function yaml(name, steps, header = maybe(0.5, `timeout: ${pick('1m', '1m', '1m', '300ms')}`)) {
    const schema = 'schema: Answer\nfields: {code: {type: number}}\n---';
    const last = maybe(0.4, `finally: [${step(0).replace(/, undo: {.*?}}/, '')}]`);
    files[`${name}.yaml`] = [schema, `pipeline: ${name}`, header, `steps: ${steps()}`, last].join('\n');
    return name;
  }

  function dot(name) {
    const shell = (command, more = '') => `handler=shell, prompt="${command}"${more}`;
    const work = [
      () => shell(quick()),
      () => shell(slow(), maybe(0.5, ', deadline_secs=60')),
      () => shell(failsOnce()),
      () => shell('sleep 0.7', `, timeout_secs="100ms"${maybe(0.3, ', max_retries=1')}`),
      () => `prompt="${prompt()}"${maybe(0.5, ', timeout_secs=60')}${maybe(0.3, ', max_retries=1')}`,
      () => 'handler=noop',
    ];
    const late = (action) => shell('sleep 0.7', `, deadline_secs="100ms", deadline_action="${action}"`);
    const single = [
      ...work.slice(0, 3),
      ...work.slice(4),
      () => pick(late('skip'), late('skip'), late(pick('retry:2', 'escalate', 'abort')), work[3]()),
      () => 'handler=gate, prompt="outcome.status == \\"pass\\""',
      () => 'handler=human, prompt="Go on?"',
    ];
    // qanat.yaml has validators for the nodes n1 and n2, and for the branch n0b1.
    const lines = some(2, 4, (index) => {
      const [node, next] = [`n${index}`, `n${index + 1}`];
      const kind = random();
      if (kind < 0.15)
        return `${node} [handler=dynamic_parallel, prompt="plan", worker_prompt="${prompt()} {task}", converge=${next}]; ${node} -> ${next}`;
      if (kind < 0.45) {
        const branches = some(2, 4, (b) => `${node}b${b} [${pick(...work)()}]; ${node} -> ${node}b${b} -> ${next}`);
        return `${node} [handler=parallel, converge=${next}]; ${branches.join('; ')}`;
      }
      const detour = `${node}f [${shell(quick())}]; ${node} -> ${node}f [condition="outcome.status != \\"pass\\""]; ${node}f -> ${next}`;
      return `${node} [${pick(...single)()}${maybe(0.05, ', goal_gate=true')}]; ${node} -> ${next}; ${maybe(0.5, detour)}`;
    });
    const last = `n${lines.length} [${pick(...work.slice(0, 3))()}]`;
    files[`${name}.dot`] = `digraph ${name} {\n${maybe(0.3, 'graph [timeout_secs=120]')}\n${lines.join('\n')}\n${last}\n}`;
    return name;
  }

  const name = `p${seed}`;
  const main = [nested.graph, nested.forEach, nested.graph, nested.parallel][seed % 5];
  const header = `${maybe(0.3, 'timeout: 10m')}\n${maybe(0.25, 'portable: true')}`;
  if (main === undefined) dot(name);
  else yaml(name, () => `[${main(main === nested.forEach ? 1 : 2)}, ${step(0)}]`, header);
  return { name, main: `${name}.${main ? 'yaml' : 'dot'}`, files };
}
