# A coding agent works in a git worktree until the tests pass. Your files change only after you have said yes.
# It needs git, the sandbox, and the model `coder` in qanat.yaml. The tests run with no network.
#   qanat run fix_tests -i test='npm test'
pipeline: fix_tests
description: Lets a coding agent fix the code until the tests pass, and asks before it commits.
inputs:
  test: {type: string, default: npm test, description: The command that runs the tests}
  message: {type: string, default: Fix the failing tests, description: The message of the commit}
steps:
  - isolate: true
    output: work
    steps:
      # The first round only runs the tests, so the agent has five tries.
      - repeat:
          until: acc == 'passed'
          max: 6
          do:
            steps:
              - agent:
                  if: acc
                  model: coder
                  conversation: fix
                  capabilities: {tools: ["file__*", shell]}
                  prompt: |
                    `{ctx.test}` fails. Find the cause and fix it. Do not weaken or remove a test, and do not commit.

                    {acc}
                  output: fix
              - shell:
                  command: |
                    if log=$(sh -c "$TEST" 2>&1); then echo passed; exit; fi
                    echo 'The end of its output:'
                    printf '%s\n' "$log" | tail -n 200
                  env: {TEST: !expr test}
                  stdin: ""
                  strict: true
                  untrusted: true
                  parse: text
                  timeout: 30m
                  idempotent: true
                  output: tests

  - if: work.files
    steps:
      - ask:
          prompt: |
            {ctx.work.diff}
            The tests pass with this change. Apply it, and commit these files as they then are? {ctx.work.files}
      - tool: {name: git__apply, args: {diff: !expr work.diff}}
      # Without hooks it runs none of the agent's files, so it can be trusted with your name and your signing key.
      - shell:
          command: |
            git="git --literal-pathspecs -c core.hooksPath=/dev/null"
            printf '%s\n' "$FILES" | $git add --pathspec-from-file=-
            printf '%s\n' "$FILES" | $git commit --quiet --message="$MESSAGE" --pathspec-from-file=-
          env: {FILES: !expr "join(work.files, '\\n')", MESSAGE: !expr message}
          strict: true
          untrusted: false
          label: commit
  - transform: {value: "{committed: work.files}"}
