input: {task: Add a flag}
tests:
  - name: applies the smallest attempt that changed something
    stubs:
      - step: attempt
        results:
          - {result: long, diff: "+a\n+b\n", files: [a.js]}
          - {result: short, diff: "+a\n", files: [b.js]}
          - {result: nothing}
      - {tool: git__apply, result: {files: [b.js]}}
    expect:
      output: {summary: short, files: [b.js], passed: 2}

  - name: applies nothing if every attempt fails the tests
    stubs:
      - {tool: agent, result: Done.}
      - {tool: shell, error: {kind: shell, message: 2 failed}}
    expect:
      error: {kind: rejected, message: 2 failed}
