tests:
  - name: drafts notes from the commits
    stubs:
      - {step: commits, result: "- 1a2b3c4 Cache the index"}
      - {step: notes, result: "## New\n- Start-up is faster."}
    expect:
      output: "## New\n- Start-up is faster."

  - name: calls no model when nothing has changed
    stubs:
      - {step: commits, result: ""}
    expect:
      output: No changes.
