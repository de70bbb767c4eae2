shell:
  env: [GH_TOKEN]
triggers:
  # When a person outside the team opens a pull request.
  - pipeline: external_pr_welcome
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      get(ctx, 'pull_request') and get(ctx, 'action') == 'opened' and pull_request.user.type != 'Bot' and
      not contains(['OWNER', 'MEMBER', 'COLLABORATOR'], pull_request.author_association)
    input:
      pr: !expr pull_request.number
      repo: !expr repository.full_name
