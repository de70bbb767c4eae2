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

  - shell:
      # A webhook shows a private member of an organisation as an outsider, so GitHub is asked.
      command: gh api "repos/{owner}/{repo}/collaborators/$AUTHOR/permission" --jq .permission
      env: {AUTHOR: !expr pull.author.login, GH_REPO: !expr repo}
      parse: text
      idempotent: true
      output: permission
  - transform: {value: "contains(['admin', 'write'], permission)", output: is_member}

  - transform: {value: "'<!-- qanat:welcome -->'", output: mark}

  - shell:
      if: not is_member and not any(pull.comments, comment -> contains(comment.body, mark))
      command: gh pr comment "$PR" --body-file -
      env: *pull
      stdin: !expr |-
        '@' + pull.author.login + ' ' + greeting + '\n\n' + mark
      parse: text
      output: posted

  - transform: {value: "get(ctx, 'posted', is_member and 'A member of the team.' or 'Already greeted.')"}
