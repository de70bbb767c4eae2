pipeline: questions
steps:
  - for_each:
      items: [a, b]
      on_error: abort
      do:
        steps:
          - ask: {prompt: "When for {item}?", choices: [now, later], timeout: 36500d}
          - shell: {command: !expr "'sh effect questions ' + item + '-' + pipe"}
      collect: {transform: {value: pipe}}
