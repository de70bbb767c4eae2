shell:
  env: [GH_TOKEN]
triggers:
  # When a member's pull request is ready for review. The verdict goes to `qanat inbox`.
  - pipeline: pr_review
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      contains(['OWNER', 'MEMBER', 'COLLABORATOR'], get(ctx, 'pull_request.author_association')) and
      contains(['opened', 'ready_for_review'], get(ctx, 'action')) and not pull_request.draft
    input:
      pr: !expr pull_request.number
      repo: !expr repository.full_name
    on_settle: deliver
