input: {issue: 12}
stubs:
  - {step: ticket, result: {title: Add a cache, body: Start-up is slow., url: "https://github.com/example/app/issues/12"}}
  - {step: clone, result: clone}
  - {step: change, result: {title: Cache the index, summary: It is read once.}}
  - {step: diff, result: "+cache = load()"}
tests:
  - name: opens a draft when the tests pass
    stubs:
      - {step: tests, result: 3 passed}
      - {step: opened, result: "https://github.com/example/app/pull/7"}
      - {step: reviewed, result: Check that the cache expires.}
      - {step: posted, result: "https://github.com/example/app/pull/7#issuecomment-1"}
    expect:
      output: https://github.com/example/app/pull/7
      stores: {branch: qanat/issue-12}

  - name: pushes nothing when the tests fail
    stubs:
      - {step: tests, error: {kind: shell, message: 1 failed}}
    expect:
      error: {kind: shell, message: 1 failed}
