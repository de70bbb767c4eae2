shell:
  env: [GH_TOKEN]
triggers:
  # On weekday mornings. The digest goes to `qanat inbox`.
  - {pipeline: pr_digest, enabled: false, schedule: "0 8 * * 1-5", on_settle: deliver}
