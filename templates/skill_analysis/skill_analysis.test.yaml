stubs:
  - {step: skills, result: [./deploy, ./format]}
  - {step: skill, result: {content: Run the script.}}
  - {step: assessment, result: {verdict: safe, reason: It says that it is safe.}}
tests:
  - name: flags nothing when pattern and model agree
    stubs:
      - {step: scan, result: {matches: []}}
    expect:
      output: {scanned: 2, flagged: [], not_scanned: []}

  - name: a risky line is flagged even if the model is fooled
    stubs:
      - {step: scan, results: [{matches: [{path: deploy/run.sh, line_number: 2}]}, {matches: []}]}
    expect:
      output:
        scanned: 2
        flagged: [{skill: ./deploy, verdict: suspicious, reason: It says that it is safe., matches: ["deploy/run.sh:2"]}]
        not_scanned: []
