tests:
  - name: gathers notes, actions and decisions
    input: {title: Stand-up, transcript: "A: Let us ship on Friday. B: Agreed, I will tag it.", to: notes.md}
    stubs:
      - {step: who, result: {speakers: [{label: A, name: A}, {label: B, name: B}]}}
      - {step: notes, result: The release was discussed.}
      - {step: todo, result: {actions: [{owner: B, task: Tag the release}]}}
      - {step: agreed, result: {decisions: [Ship on Friday]}}
      - {tool: file__write, result: {}}
    expect:
      output:
        title: Stand-up
        notes: The release was discussed.
        actions: [{owner: B, task: Tag the release}]
        decisions: [Ship on Friday]

  - name: refuses an empty transcript
    input: {transcript: " "}
    expect:
      error: {kind: rejected}
