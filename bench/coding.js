// What isolation costs, and what Qanat adds to a coding agent. The agent is a script that answers at once.
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline, range, run } from './lab.js';
import { alternate, bound, compare, median } from './measure.js';

const COMMIT =
  'git init -q; git config gc.auto 0; git add -A; git -c user.name=b -c user.email=b@localhost commit -qm files; git gc -q';
const AGENT = `#!/bin/sh
echo '{"type":"item.completed","item":{"type":"agent_message","text":"done"}}'
echo '{"type":"turn.completed","usage":{"input_tokens":9,"output_tokens":1}}'
`;
const STEPS = 20;
const VISITS = 1000;

export async function isolation(lab) {
  const files = range(10_000).map((n) => [`src/${n % 100}/${n}.js`, `export const n = ${n};\n`.repeat(100)]);
  const project = await lab.project(await lab.tunedServer(), Object.fromEntries(files));
  await run('sh', ['-ec', COMMIT], project.options);
  const elsewhere = lab.folder();
  let count = 0;
  // The run fails, so that its worktree is not deleted while the other side is timed.
  const isolated = pipeline([
    '{isolate: true, steps: [tool: {name: file__write, args: {path: new.txt, content: x}}]}',
    'fail: {message: "{pipe.files}"}',
  ]);
  const add = () => run('git', ['worktree', 'add', '-q', '--detach', join(elsewhere, `${count++}`)], project.options);
  const { ours, git } = await alternate({
    ours: [async () => (await project.qanat.run({ definition: isolated })).data.error.message, /new\.txt/],
    git: [add, ''],
  });
  compare('a run with an isolated step and its diff, in 10,000 files, against `git worktree add`', ours, git, '<= 1.5');
}

export async function codingAgent(lab) {
  const project = await lab.project(await lab.tunedServer(), {
    agent: AGENT,
    '.env': `CODEX_HOME=${lab.folder()}\n`,
    'qanat.yaml': 'models: {default: {provider: codex, command: ./agent, env: [CODEX_HOME]}}\n',
  });
  const agent = join(project.root, 'agent');
  chmodSync(agent, 0o755);
  await run('sh', ['-ec', COMMIT], project.options);
  const { ours, alone } = await alternate({
    ours: [() => project.output(pipeline(range(STEPS).map(() => 'agent: {prompt: Go.}'))), 'done'],
    alone: [() => run('sh', ['-c', `for n in $(seq ${STEPS}); do "$0"; done`, agent]), /turn\.completed/],
  });
  bound("what Qanat adds to a coding agent's step", (median(ours) - median(alone)) / STEPS, 100, 'ms');
}

export async function visits(lab) {
  const project = await lab.project(await lab.tunedServer(), {});
  const count = `tool_command="n=$(cat count); echo $((n + 1)) > count; echo $((n + 1))"`;
  const graph = (body) => `digraph g { start [shape=Mdiamond]; exit [shape=Msquare]; node [${count}]; ${body} }`;
  const walk = (body) => () => {
    writeFileSync(join(project.root, 'count'), '0');
    return project.output(graph(body));
  };
  const { loop, chain } = await alternate({
    loop: [
      walk(`a [max_visits=${VISITS}]; start -> a -> exit; a -> a [condition="tool.output < ${VISITS}"]`),
      `${VISITS}\n`,
    ],
    chain: [
      walk(
        `start -> ${range(VISITS)
          .map((n) => `a${n}`)
          .join(' -> ')} -> exit`,
      ),
      `${VISITS}\n`,
    ],
  });
  compare('an Attractor loop of 1,000 visits, against a chain of 1,000 nodes', loop, chain, '<= 1.2');
}
