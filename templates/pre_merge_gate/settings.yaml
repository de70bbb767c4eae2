shell:
  env: [GH_TOKEN]
triggers:
  # When a pull request gets the label ready-to-merge. `qanat runs` shows the run that waits for your answer.
  - pipeline: pre_merge_gate
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      get(ctx, 'pull_request') and get(ctx, 'action') == 'labeled' and get(ctx, 'label.name') == 'ready-to-merge'
    input:
      pr: !expr pull_request.number
      repo: !expr repository.full_name
