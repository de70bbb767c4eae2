pipeline: closed
steps:
  - shell: {command: "sh effect closed first; echo a warning >&2", output: first}
  - shell: {command: "yes stored | head -c 2000000", output: large}
  - agent: {prompt: Sum up the note., output: summary}
  - for_each:
      items: [kept, lost]
      on_error: continue
      do: {shell: {command: !expr "'test ' + item + ' = kept && sh effect closed ' + item"}}
      collect: {transform: {value: pipe}}
