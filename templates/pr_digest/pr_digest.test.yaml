tests:
  - name: posts the digest where it is told to
    input: {post_to: 1}
    stubs:
      - {step: pulls, result: [{number: 7, title: Cache the index}]}
      - {step: today, result: 2030-01-07}
      - {step: digest, result: One waits for a review.}
      - {step: posted, result: ""}
    expect:
      output: One waits for a review.
      stores: {posted: ""}

  - name: posts nothing when nothing is open
    input: {post_to: 1}
    stubs:
      - {step: pulls, result: []}
    expect:
      output: No open pull requests.
