tests:
  - name: calls the agent only while the tests fail
    stubs:
      - {step: tests, calls: [{result: 2 failed}, {result: passed}]}
      - {step: fix, result: Fixed.}
    expect:
      stores: {work: {result: passed, diff: "", files: []}}

  - name: gives up after five tries
    stubs:
      - {step: tests, result: 2 failed}
      - {step: fix, result: Fixed.}
    expect:
      error: {kind: exhausted}

  - name: changes nothing after a no
    stubs:
      - {step: work, result: {result: passed, diff: a diff, files: [a.js]}}
      - {tool: ask, result: no}
    expect:
      error: {kind: rejected}

  - name: commits after a yes
    stubs:
      - {step: work, result: {result: passed, diff: a diff, files: [a.js]}}
      - {tool: ask, result: yes}
      - {tool: git__apply, result: {files: [a.js]}}
      - {step: commit, result: ""}
    expect:
      output: {committed: [a.js]}
