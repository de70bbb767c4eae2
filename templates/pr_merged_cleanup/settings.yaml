shell:
  env: [GH_TOKEN]
triggers:
  # When a pull request or an issue is closed. `qanat runs` shows the run that waits for your answer.
  - pipeline: pr_merged_cleanup
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      (get(ctx, 'pull_request') or get(ctx, 'issue')) and get(ctx, 'action') == 'closed'
    input: {}
    max_parallel_runs: 1
  - {pipeline: pr_merged_cleanup, enabled: false, schedule: 1d}
