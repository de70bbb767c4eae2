# Writes a report on the git repository in which you run it. It needs no API key.
#   qanat run examples/repo-report.yaml -i top=3
schema: Hotspot
fields:
  commits: {type: number}
  authors: {type: number}
  lines: {type: number}
---
pipeline: repo_report
description: Finds the files of a git repository that change most often, with their authors and size.
inputs:
  top: {type: number, default: 5, description: How many files to show}
  commits: {type: number, default: 1000, description: How many of the latest commits to look at}
steps:
  - shell:
      command: git rev-list --count HEAD
      output: total

  - shell:
      # With -z git does not quote unusual names. Files that no longer exist are left out.
      command: |
        git log -n "$COMMITS" -z --format= --name-only --relative | tr '\0' '\n' | sort | uniq -c | sort -k1,1nr -k2 |
          while read -r _ path; do if [ -f "$path" ]; then printf '%s\n' "$path"; fi; done
      strict: true
      env: {COMMITS: !expr commits}
      parse: lines
      output: busiest

  - for_each:
      over: slice(busiest, 0, top)
      on_error: abort
      do:
        steps:
          - shell:
              command: |
                emails=$(git --literal-pathspecs log -n "$COMMITS" --format=%aE -- "$FILE")
                printf '{"commits": %d, "authors": %d, "lines": %d}' \
                  "$(wc -l <<< "$emails")" "$(sort -u <<< "$emails" | wc -l)" "$(wc -l < "$FILE")"
              strict: true
              env: {FILE: !expr item, COMMITS: !expr commits}
              schema: Hotspot
          - transform:
              value: |
                '  ' + item + '  (commits: ' + str(pipe.commits) + ', authors: ' + str(pipe.authors) +
                  ', lines: ' + str(pipe.lines) + ')'
      collect: {transform: {value: pipe}}
      output: rows

  - transform:
      value: join([str(total) + ' commits. The files that change most often:'] + rows, '\n')
