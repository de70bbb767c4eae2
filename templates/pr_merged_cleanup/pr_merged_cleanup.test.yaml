stubs:
  - step: finished
    result:
      - {headRefName: done, headRefOid: aaa}
      - {headRefName: moved-on, headRefOid: bbb}
      - {headRefName: current, headRefOid: ddd}
      - {headRefName: main, headRefOid: eee}
  - {step: branches, result: [" done aaa", " moved-on ccc", "*current ddd", " main eee"]}
tests:
  - name: deletes only a finished branch with no further work
    stubs:
      - {step: approval, result: yes}
      - {step: deletion, result: done}
    expect:
      stores: {stale: [done aaa]}
      output: {deleted: [done], left: []}

  - name: deletes nothing when the answer is no
    stubs:
      - {step: approval, result: no}
    expect:
      error: {kind: rejected}

  - name: asks nothing when there is nothing to delete
    stubs:
      - {step: finished, result: []}
    expect:
      output: {deleted: [], left: []}
