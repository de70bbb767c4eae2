# Runs the audit of each package manager whose lock file is here, and asks a model to summarise the results.
# It needs those package managers (cargo-audit for Rust), and a model in qanat.yaml.
#   qanat run dep_audit -i path=web
pipeline: dep_audit
description: Audits the dependencies of Dart, Rust, npm, pnpm and Yarn projects.
inputs:
  path: {type: string, default: ., description: The folder with the lock files}
steps:
  - tool: {name: file__list, args: {path: !expr path}, output: folder}

  - transform:
      value: |
        filter([{lock: 'pubspec.lock', tool: 'dart'}, {lock: 'Cargo.lock', tool: 'cargo'},
                {lock: 'package-lock.json', tool: 'npm'}, {lock: 'pnpm-lock.yaml', tool: 'pnpm'},
                {lock: 'yarn.lock', tool: 'yarn'}], each -> contains(folder.entries, each.lock))
      output: found
  - fail: {if: not found, message: "{ctx.path} has no lock file of Dart, Rust, npm, pnpm or Yarn."}

  - for_each:
      over: found
      on_error: continue
      do:
        steps:
          - shell:
              command: |
                failed=
                case $TOOL in
                  dart) dart pub outdated --json ;;
                  cargo) cargo audit --json --db "${XDG_CACHE_HOME:-/tmp}/advisory-db" ;;
                  npm) npm audit --json ;;
                  pnpm) pnpm audit --json ;;
                  yarn) if [ -f .yarnrc.yml ]; then yarn npm audit --all --recursive --json; else yarn audit --json; fi ;;
                esac > "$REPORT" || failed=yes
                cat "$REPORT"
                # An audit also exits with an error when it finds a problem. Only a report has one of these keys.
                [ -z "$failed" ] || grep -qE '"(vulnerabilities|advisories|Vulnerable Versions)" *:' "$REPORT"
              strict: true
              env: {TOOL: !expr item.tool, REPORT: !expr run.dir + '/' + item.tool}
              cwd: !expr path
              parse: text
              timeout: 10m
              idempotent: true
              output: audit
          - transform: {value: "{tool: item.tool, output: audit}"}
      collect:
        transform: {value: "{done: pipe, failed: map(dropped, each -> each.item.tool + ': ' + each.error.message)}"}
      output: audits
  - fail: {if: not audits.done, message: "No audit could be run: {ctx.audits.failed}"}

  - agent:
      prompt: |
        Sum up these dependency audits in Markdown: each vulnerable package, the gravest first, with the version that
        fixes it.

        {ctx.audits.done}
      capabilities: {tools: []}
      output: report
  - transform: {value: "{report: report, not_audited: audits.failed}"}
