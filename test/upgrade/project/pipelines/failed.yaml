pipeline: failed
steps:
  - for_each:
      items: [a, b, c]
      on_error: abort
      do: {shell: {command: !expr "'sh effect failed ' + item"}}
      collect: {transform: {value: pipe}}
      output: letters
  - agent: {prompt: Use a tool for failed., capabilities: {tools: [shell]}, output: reply}
  - call: {pipeline: late, pass: {input: "'text'"}}
  - shell: {command: "echo not yet >&2; test -e fixed"}
  - transform: {value: "[letters, reply]"}
