# Three coding agents do one task at the same time, each in a git worktree. Of the attempts that pass the tests, the
# one with the smallest diff is applied to your files. Nothing is committed.
# It needs git, the sandbox, and the model `coder` in qanat.yaml. The tests run with no network.
#   qanat run best_of_three -i task='Add a --verbose flag' -i test='npm test'
pipeline: best_of_three
description: Makes three attempts at a task, and applies the smallest one that passes the tests.
inputs:
  task: {type: string}
  test: {type: string, default: npm test, description: The command that runs the tests}
steps:
  - for_each:
      items:
        - Make the smallest change that does it.
        - Write a failing test first.
        - Read the code around it first, and follow its patterns.
      on_error: continue
      do:
        isolate: true
        output: attempt
        steps:
          - agent:
              model: coder
              capabilities: {tools: ["file__*", shell]}
              prompt: |
                {ctx.task}

                {item} `{ctx.test}` must pass afterwards. Do not weaken or remove a test, and do not commit.
              output: summary
          - shell: {command: sh -c "$TEST", env: {TEST: !expr test}, stdin: "", untrusted: true, timeout: 30m}
          - transform: {value: summary}
      collect:
        transform:
          value: |
            {passed: sort(filter(pipe, each -> each.files), each -> count(split(each.diff, '\n'))),
             failed: map(dropped, each -> each.error.message)}
      output: attempts
  - fail: {if: not attempts.passed, message: "No attempt changed a file and passed the tests. {ctx.attempts.failed}"}

  - transform: {value: "at(attempts.passed, 0)", output: best}
  - tool: {name: git__apply, args: {diff: !expr best.diff}}
  - transform: {value: "{summary: best.result, files: best.files, passed: count(attempts.passed)}"}
