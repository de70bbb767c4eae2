triggers:
  # After a push to the default branch. It indexes the local files and does not pull, so keep them up to date.
  - pipeline: index_code
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      get(ctx, 'pusher') and ctx.ref == 'refs/heads/' + repository.default_branch
    input: {}
    max_parallel_runs: 1
  # qanat emit RepoAdded -i path=vendor/app
  - {pipeline: index_code, enabled: false, event: RepoAdded, max_parallel_runs: 1}
