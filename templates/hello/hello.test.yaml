tests:
  - name: greets by name
    input: {name: Ada}
    stubs:
      - {step: day, result: Monday}
    expect:
      output: Hello, Ada! It is Monday.
