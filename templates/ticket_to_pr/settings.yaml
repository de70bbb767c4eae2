shell:
  env: [GH_TOKEN]
triggers:
  # When a member's issue with the label qanat is assigned. Issues from outside the team never start it.
  - pipeline: ticket_to_pr
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      contains(['OWNER', 'MEMBER', 'COLLABORATOR'], get(ctx, 'issue.author_association')) and
      get(ctx, 'action') == 'assigned' and any(get(issue, 'labels', []), label -> label.name == 'qanat')
    input:
      issue: !expr issue.number
      repo: !expr repository.full_name
    max_parallel_runs: 2
