input: {pr: 7}
stubs:
  - {step: pull, result: {title: Cache the index, body: Start-up was slow.}}
  - {step: diff, result: "+cache = load()"}
  - {step: review, result: Looks right.}
  - {step: posted, result: "https://github.com/example/app/pull/7#issuecomment-1"}
tests:
  - name: a change to sign-in gets a security review
    stubs:
      - {step: triage, result: {kind: security, reason: It caches sessions.}}
    expect:
      stores:
        comment: "**Triage: security.** It caches sessions.\n\nLooks right."
      that: ["contains(focus, 'injection')"]

  - name: a change to the manual is read for accuracy
    stubs:
      - {step: triage, result: {kind: docs, reason: Only the README.}}
    expect:
      that: ["contains(focus, 'accuracy')"]
