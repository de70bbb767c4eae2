# Greets the author of a pull request from outside the team, once. It needs gh, and GH_TOKEN in .env.
#   qanat run external_pr_welcome -i pr=7
pipeline: external_pr_welcome
description: Posts a greeting on a pull request from an outside contributor.
inputs:
  pr: {type: number, description: The number of the pull request}
  repo: {type: string, default: '', description: "OWNER/NAME, if not this folder's repository"}
  greeting: {type: string, default: Thank you for this pull request! A maintainer will look at it soon.}
steps:
  - shell:
      command: gh pr view "$PR" --json author,comments
      env: &pull {PR: !expr pr, GH_REPO: !expr repo}
      parse: json
      idempotent: true
      output: pull

  - transform: {value: "'<!-- qanat:welcome -->'", output: mark}

  - shell:
      if: not any(pull.comments, comment -> contains(comment.body, mark))
      command: gh pr comment "$PR" --body-file -
      env: *pull
      stdin: !expr |-
        '@' + pull.author.login + ' ' + greeting + '\n\n' + mark
      parse: text
      output: posted

  - transform: {value: "get(ctx, 'posted', 'Already greeted.')"}
