triggers:
  # After a push that changes a SKILL.md. It scans the local files and does not pull, so keep them up to date.
  - pipeline: skill_analysis
    enabled: false
    webhook: github
    secret_env: GITHUB_WEBHOOK_SECRET
    if: |-
      any(get(ctx, 'commits', []), commit ->
      any(get(commit, 'added', []) + get(commit, 'modified', []), file -> contains(file, 'SKILL.md')))
    input: {}
    on_settle: deliver
  # qanat emit SkillUpdated -i path=skills/deploy
  - {pipeline: skill_analysis, enabled: false, event: SkillUpdated, on_settle: deliver}
