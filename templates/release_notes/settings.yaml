shell:
  env: [GH_TOKEN]
triggers:
  # When a pull request is merged into the default branch. The draft goes to `qanat inbox`.
  - pipeline: release_notes
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      get(ctx, 'action') == 'closed' and get(ctx, 'pull_request.merged') and
      pull_request.base.ref == repository.default_branch
    input:
      fetch: true
      until: !expr "'origin/' + repository.default_branch"
    max_parallel_runs: 1
    on_settle: deliver
