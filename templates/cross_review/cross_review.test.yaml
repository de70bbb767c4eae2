input: {pr: 7}
stubs:
  - {step: pull, result: {title: Cache the index, body: Start-up was slow.}}
  - {step: diff, result: "+cache = load()"}
tests:
  - name: posts the merged reviews
    stubs:
      - {step: review, results: [No problems., The cache is unbounded., No problems.]}
      - {step: merged, result: The cache is unbounded.}
      - {step: posted, result: "https://github.com/example/app/pull/7#issuecomment-1"}
    expect:
      stores: {comment: The cache is unbounded.}

  - name: posts nothing if a review is missing
    stubs:
      - {step: review, if: item == 'security', error: {kind: agent, message: overloaded}}
      - {step: review, result: No problems.}
    expect:
      error: {kind: agent, message: overloaded}
