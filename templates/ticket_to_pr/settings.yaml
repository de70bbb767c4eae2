shell:
  env: [GH_TOKEN]
triggers:
  # When a member's issue with the label qanat is assigned. One from outside the team fails before any model reads it.
  - pipeline: ticket_to_pr
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      get(ctx, 'issue') and get(ctx, 'action') == 'assigned' and any(get(issue, 'labels', []), label -> label.name == 'qanat')
    input:
      issue: !expr issue.number
      repo: !expr repository.full_name
      # A webhook shows a private member of an organisation as an outsider, so the pipeline asks GitHub.
      check_author: !expr |-
        not contains(['OWNER', 'MEMBER', 'COLLABORATOR'], issue.author_association) and issue.user.login or ''
    max_parallel_runs: 2
