shell:
  env: [GH_TOKEN]
triggers:
  # When a member's pull request is ready for review. Without the check for a member, anyone can spend your tokens.
  - pipeline: pr_triage
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      contains(['OWNER', 'MEMBER', 'COLLABORATOR'], get(ctx, 'pull_request.author_association')) and
      contains(['opened', 'ready_for_review'], get(ctx, 'action')) and not pull_request.draft
    input:
      pr: !expr pull_request.number
      repo: !expr repository.full_name
