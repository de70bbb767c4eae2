stubs:
  - {step: folder, result: {entries: [Cargo.lock, README.md, package-lock.json]}}
  - {step: report, result: Update left-pad.}
tests:
  - name: audits each kind of lock file that is there
    stubs:
      - {step: audit, results: [from cargo, from npm]}
    expect:
      stores:
        audits: {done: [{tool: cargo, output: from cargo}, {tool: npm, output: from npm}], failed: []}

  - name: names an audit that could not run
    stubs:
      - {step: audit, if: item.tool == 'cargo', error: {kind: shell, message: no such command}}
      - {step: audit, result: from npm}
    expect:
      output: {report: Update left-pad., not_audited: ["cargo: no such command"]}

  - name: does not call a folder without lock files clean
    stubs:
      - {step: folder, result: {entries: [README.md]}}
    expect:
      error: {kind: rejected, message: no lock file}
