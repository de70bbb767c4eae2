input: {pr: 7}
stubs:
  - step: pull
    result: {title: Cache the index, body: "", url: "https://github.com/example/app/pull/7", state: OPEN, headRefOid: aaa}
  - {step: diff, result: "+cache = load()"}
  - {step: review, result: Safe to merge.}
tests:
  - name: merges on approval
    stubs:
      - {step: decision, result: approve}
      - {step: merged, result: ""}
    expect:
      output: {decision: approve, url: "https://github.com/example/app/pull/7"}
      stores: {merged: ""}

  # The merge has no stub here, so the test fails if it is tried.
  - name: only comments on rejection, whatever the model says
    stubs:
      - {step: decision, result: reject}
      - {step: posted, result: "https://github.com/example/app/pull/7#issuecomment-1"}
    expect:
      stores: {posted: "https://github.com/example/app/pull/7#issuecomment-1"}
