pipeline: kinds
timeout: 1h
steps:
  - transform: {value: "[1, 2, 3]", output: numbers}
  - tool: {name: file__read, args: {path: note}}
  - shell: {command: sleep 0.3, timeout: 1m}
  - shell: {command: "test -e tried || ! touch tried", retry: {attempts: 2, delay: 10ms}}
  - agent: {prompt: "Say {ctx.numbers}", timeout: 1m}
  - call: {pipeline: leaf}
  - call: {pipeline: walk, pass: {input: "'text'"}}
  - match: {on: "1", cases: {1: {pipeline: leaf}}}
  - fold: {over: numbers, init: "0", do: {shell: {command: echo 1}}, output: folded}
  - for_each:
      over: numbers
      on_error: continue
      do:
        steps:
          - fail: {if: item == 2, message: Not this one}
          - shell: {command: !expr "'sleep 0.' + str(item)"}
          - call: {pipeline: leaf}
      collect: {transform: {value: pipe}}
  - graph:
      nodes:
        quick: {do: {shell: {command: echo 1}}}
        slow: {do: {shell: {command: sleep 0.3}}}
        first: {needs: [quick, slow], join: any, do: {shell: {command: echo 2}}}
        skipped: {needs: [quick], if: "false", do: {transform: {value: "3"}}}
  - parallel:
      branches:
        command: {shell: {command: echo 1}}
        person: {ask: {prompt: Go on?}}
      collect: {transform: {value: command}}
finally:
  - shell: {command: echo done}
