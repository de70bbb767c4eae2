input: {pr: 7}
stubs:
  - {step: pull, result: {title: Cache the index, body: Start-up was slow.}}
  - {step: diff, result: "+cache = load()"}
tests:
  - name: approves when nobody finds anything
    stubs:
      - {step: review, result: {findings: []}}
    expect:
      output: {verdict: approve, review: No findings.}

  - name: one blocker among five reviews requests changes
    input: {level: thorough}
    stubs:
      - step: review
        if: contains(item, 'security')
        result: {findings: [{severity: blocker, where: "index.py:3", what: The cache is shared between users.}]}
      - {step: review, result: {findings: []}}
      - {step: summary, result: The cache leaks.}
    expect:
      output: {verdict: request_changes, review: The cache leaks.}

  - name: calls no model for an author who may not write
    input: {check_author: stranger}
    stubs:
      - {step: permission, result: read}
    expect:
      error: {kind: rejected, message: stranger may not write}
      not_ran: [{tool: agent}]
