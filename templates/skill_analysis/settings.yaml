triggers:
  # After a push that touches a SKILL.md. It scans this folder as it is, so keep it up to date.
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
