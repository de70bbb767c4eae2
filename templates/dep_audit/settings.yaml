triggers:
  # On Mondays. The report goes to `qanat inbox`.
  - {pipeline: dep_audit, enabled: false, schedule: "0 7 * * 1", on_settle: deliver}
