shell:
  env: [GH_TOKEN]
triggers:
  # When a pull request gets the label cross-review.
  - pipeline: cross_review
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      get(ctx, 'pull_request') and get(ctx, 'action') == 'labeled' and get(ctx, 'label.name') == 'cross-review'
    input:
      pr: !expr pull_request.number
      repo: !expr repository.full_name
