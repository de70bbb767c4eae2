shell:
  env: [GH_TOKEN]
triggers:
  # When a member's pull request is ready for review. The verdict goes to `qanat inbox`.
  - pipeline: pr_review
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      get(ctx, 'pull_request') and contains(['opened', 'ready_for_review'], get(ctx, 'action')) and
      not pull_request.draft and pull_request.user.type != 'Bot' and
      (contains(['OWNER', 'MEMBER', 'COLLABORATOR'], pull_request.author_association) or
       get(pull_request, 'head.repo.full_name') == repository.full_name)
    input:
      pr: !expr pull_request.number
      repo: !expr repository.full_name
      # A webhook shows a private member of an organisation as an outsider, so the pipeline asks GitHub.
      check_author: !expr |-
        not contains(['OWNER', 'MEMBER', 'COLLABORATOR'], pull_request.author_association) and pull_request.user.login or ''
    on_settle: deliver
