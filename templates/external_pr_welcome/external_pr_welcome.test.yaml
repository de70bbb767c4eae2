input: {pr: 7}
stubs:
  - {step: permission, result: read}
tests:
  - name: greets a newcomer
    stubs:
      - {step: pull, result: {author: {login: newcomer}, comments: []}}
      - {step: posted, result: "https://github.com/example/app/pull/7#issuecomment-1"}
    expect:
      output: https://github.com/example/app/pull/7#issuecomment-1

  - name: does not greet twice
    stubs:
      - {step: pull, result: {author: {login: newcomer}, comments: [{body: "Hello <!-- qanat:welcome -->"}]}}
    expect:
      output: Already greeted.

  - name: does not greet a member
    stubs:
      - {step: pull, result: {author: {login: colleague}, comments: []}}
      - {step: permission, result: write}
    expect:
      not_ran: [posted]
