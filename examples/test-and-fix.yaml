# Lets an agent fix failing tests, in at most three rounds. It needs a model and the sandbox.
#   qanat run examples/test-and-fix.yaml -i command='npm test'
pipeline: test_and_fix
description: Runs the tests, asks an agent to fix the failures, and runs them again.
inputs:
  command: {type: string, default: npm test}
steps:
  # The tests run what a model wrote, so they get no network and no secrets.
  - shell: &test
      command: !expr command
      untrusted: true
      parse: full
      ok_exit: [0, 1, 2]
      timeout: 10m
      output: tests

  - fold:
      if: tests.code != 0
      items: [1, 2, 3]
      init: tests
      until: acc.code == 0
      do:
        steps:
          - agent:
              prompt: |
                The tests fail. Fix the code, and leave the tests as they are. This is round {item} of 3.

                {acc.stdout}
                {acc.stderr}
              capabilities: {tools: [file__read, file__glob, file__grep, file__edit, file__write]}
          - shell: *test
      output: tests

  - fail: {if: tests.code != 0, message: "The tests still fail after three rounds:\n{ctx.tests.stdout}{ctx.tests.stderr}"}
  - transform: {value: "'The tests pass.'"}
