pipeline: question
steps:
  - shell: {command: !expr "'sh effect ' + run.id + ' before'"}
  - ask: {prompt: "When?", choices: [now, later], timeout: never}
  - shell: {command: !expr "'sh effect ' + run.id + ' ' + pipe"}
