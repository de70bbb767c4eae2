// The pipelines that chaos.js runs. Each effect adds its name to the file `effects`.
const GROUPS = 6;
const ROUNDS = 3;
const VISITS = 4;
/** Of the loops in which a worker runs ahead. */
const ITEMS = 60;

const effect = (name, pause = 0) =>
  `{shell: {command: !expr "'echo ' + ${name} + ' >> effects; sleep ${pause}; echo ' + ${name}", parse: text, timeout: 10m}}`;
const node = (name, pause = 0) => `[prompt="echo {name}-${name} >> effects; sleep ${pause}; echo ${name}"]`;

/** `modelUrl` is the fake model's, and `site` is the host and port of a server that takes a POST as an effect. */
export const projectFiles = (modelUrl, site) => ({
  effects: '',
  // It stands in for a coding agent, and each start of it is an effect.
  coder: `#!/bin/sh
name=$(tail -n 1)
echo "$name" >> "$CODEX_HOME/effects"
echo "$name" >> "$name.edit"
echo '{"type":"thread.started","thread_id":"t"}'
sleep 0.3
echo '{"type":"item.completed","item":{"type":"agent_message","text":"coded"}}'
echo '{"type":"turn.completed","usage":{"input_tokens":9,"output_tokens":1}}'
`,
  'qanat.yaml': `models:
  default: {provider: openai-compatible, base_url: "${modelUrl}", model: fake, price: {input: 1, output: 1}}
  coder: {provider: codex, command: ./coder, env: [CODEX_HOME], price: {input: 1, output: 1}}
safety: {max_cost_usd: 100}
web: {allow_private: ["${site}"]}
triggers: [{pipeline: load, watch: "*.drop", stable_for: 100ms}]
`,
  'pipelines/load.yaml': `pipeline: load\nsteps: [${effect('path')}]`,
  // Nothing runs beside the POST, so that `retry --from` of it has nothing finished to run again.
  'pipelines/main.yaml': `pipeline: main
untrusted: false
steps:
  - fold:
      over: ctx.rounds
      init: "[]"
      output: all
      do:
        steps:
          - for_each:
              over: map(ctx.groups, group -> item + '-' + group)
              max_parallel: 3
              on_error: abort
              do: {call: {pipeline: group, pass: {name: item}}}
              collect: {shell: {command: !expr "'echo ' + item + '-collect >> effects; cat'"}}
              output: groups
          - ask: {prompt: "Go on after {item}?", choices: [left, right], output: answer}
          - ${effect("item + '-' + answer")}
          - tool: {name: web_fetch, args: {url: "http://${site}/", body: !expr "item + '-post'"}}
          - call: {pipeline: code, pass: {name: item}, output: edit}
          - call: {pipeline: ahead, pass: {name: item}, output: sum}
          - transform: {value: "acc + [groups + [edit, sum]]"}
`,
  'pipelines/ahead.yaml': `pipeline: ahead
untrusted: false
steps:
  - for_each:
      over: range(${ITEMS})
      max_parallel: 4
      on_error: abort
      do: ${effect("name + '-each' + str(item)", 0.05)}
      collect: {transform: {value: pipe}}
  - fold:
      over: pipe
      init: "0"
      output: sum
      do: {shell: {command: !expr "'echo ' + item + '-again >> effects; sleep 0.01; echo ' + str(acc + 1)"}}
`,
  'pipelines/group.yaml': `pipeline: group
untrusted: false
steps:
  - parallel:
      branches:
        quick:
          fold:
            items: [a, b, c, d, e, f, g, h]
            init: "''"
            do: ${effect("name + '-' + item")}
            output: last
        slow: {steps: [{sleep: {for: 300ms}}, ${effect("name + '-slow'", 0.25)}]}
        race: {call: {pipeline: race, pass: [name]}}
        walk: {call: {pipeline: walk, pass: [name]}}
        talk:
          steps:
            - agent: {prompt: "{ctx.name}", capabilities: {tools: [shell]}}
            - ${effect("name + '-' + pipe")}
      collect: {match: {on: "quick == name + '-h' and slow == name + '-slow'", cases: {true: {pipeline: leaf, pass: {name: name, seen: "[race, walk, talk]"}}}}}
`,
  // The stdin of `first` names the need that won, so another winner after a crash would be another input.
  'pipelines/race.yaml': `pipeline: race
untrusted: false
steps:
  - graph:
      nodes:
        hare: {do: ${effect("name + '-hare'", 0.1)}}
        tortoise: {do: ${effect("name + '-tortoise'", 0.1)}}
        endless: {do: ${effect("name + '-endless'", 600)}}
        first: {needs: [hare, tortoise], join: any, do: ${effect("name + '-first'")}}
        gate: {do: {shell: {command: !expr "'until grep -qx ' + name + '-endless effects; do sleep 0.1; done'", timeout: 10m}}}
        last: {needs: [hare, tortoise, first, gate], end: true, do: ${effect("name + '-last'")}}
      result: last
`,
  'pipelines/walk.dot': `digraph walk {
  untrusted=false
  node [handler=shell]
  start ${node('start')}
  fan [handler=parallel, converge=end]
  one ${node('one')}
  two ${node('two', 0.1)}
  end [prompt="echo {name}-end >> effects; tr -cd a-z"]
  start -> fan -> {one two} -> end
}
`,
  'pipelines/code.yaml': `pipeline: code
untrusted: false
steps:
  - agent: {model: coder, prompt: "{ctx.name}-coder", isolate: true}
  - tool: {name: git__apply, args: {diff: !expr pipe.diff}}
  - agent: {model: coder, prompt: "{ctx.name}-again"}
  - call: {pipeline: loop, pass: [name]}
  - shell: {command: !expr "'cat ' + name + '-coder.edit'", parse: text}
`,
  // A visit that is lost or repeated changes the count, and with it the names of all later effects.
  'pipelines/loop.dot': `digraph loop {
  graph [vars=name, untrusted=false, default_fidelity=truncate]
  start [shape=Mdiamond]
  count [tool_command="n=$(grep -c ^$name-visit effects); echo $name-visit$n >> effects; sleep 0.1; echo $n"]
  fork [shape=component]
  left [prompt="$name-left", llm_model=coder]
  right [prompt="$name-right-branch", llm_model=coder]
  join [shape=tripleoctagon]
  check [tool_command="test -e $name-left.edit -a ! -e $name-right-branch.edit", goal_gate=true]
  start -> count
  count -> count [condition="tool.output < ${VISITS - 1}"]
  count -> fork -> {left right} -> join -> check -> exit
}
`,
  'pipelines/leaf.yaml': `pipeline: leaf\nsteps:\n  - ${effect("name + '-leaf'")}\n  - transform: {value: seen}\n`,
});

const GROUP_EFFECTS = [
  ...'abcdefgh',
  ...['slow', 'leaf', 'hare', 'tortoise', 'endless', 'first', 'last', 'start', 'one', 'two', 'end', 'tool', 'replied'],
];

/** The input of a run, and the effects and the output that it has when nothing disturbs it. */
export function plan(run) {
  const rounds = Array.from({ length: ROUNDS }, (_, round) => `${run}r${round}`);
  const groups = Array.from({ length: GROUPS }, (_, group) => `g${group}`);
  const namesOf = (round) => groups.map((group) => `${round}-${group}`);
  const effects = rounds.flatMap((round) => [
    ...['collect', 'right', 'post', 'coder', 'again', 'left', 'right-branch'].map((end) => `${round}-${end}`),
    ...Array.from({ length: VISITS }, (_, visit) => `${round}-visit${visit}`),
    ...Array.from({ length: ITEMS }, (_, item) => [`${round}-each${item}`, `${round}-each${item}-again`]).flat(),
    ...namesOf(round).flatMap((name) => GROUP_EFFECTS.map((end) => `${name}-${end}`)),
  ]);
  const output = rounds.map((round) => [
    ...namesOf(round).map((name) => [`${name}-last`, 'onetwo', `${name}-replied`]),
    `${round}-coder`,
    ITEMS,
  ]);
  return { input: { rounds, groups }, effects, output };
}

/** What the model says in each turn of a conversation, and the effect that follows from it. */
export function turnOf({ prompt, turn }) {
  if (turn > 1) return { reply: 'replied', effect: `${prompt}-replied` };
  const effect = `${prompt}-tool`;
  return { reply: { calls: [{ name: 'shell', args: { command: `echo ${effect} >> effects` } }] }, effect };
}
