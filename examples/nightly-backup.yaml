# Archives a folder, checks the archive, and only then deletes the oldest ones. It needs no model.
#   qanat run examples/nightly-backup.yaml -i folder=data
# To run it every night, copy it to pipelines/ and add to qanat.yaml:
#   triggers:
#     - {pipeline: nightly_backup, schedule: "30 2 * * *", timezone: Europe/Paris, input: {folder: data}}
pipeline: nightly_backup
description: Archives a folder and keeps the latest archives.
inputs:
  folder: {type: string}
  to: {type: string, default: backups}
  keep: {type: number, default: 7}
strict: true
timeout: 2h
steps:
  - fail: {if: keep < 1, message: "keep must be at least 1, or the new archive would be deleted too."}

  - shell:
      # An archive gets its final name only when it is complete.
      command: |
        mkdir -p -- "$TO"
        tar -czf "$TO/$DRAFT" -- "$FOLDER"
        tar -tzf "$TO/$DRAFT" > /dev/null
        archive="$TO/backup-$(date -u +%Y%m%dT%H%M%SZ).tar.gz"
        mv -- "$TO/$DRAFT" "$archive"
        echo "$archive"
      env: &places
        FOLDER: !expr folder
        TO: !expr to
        DRAFT: !expr "'.partial-' + join(split(run.id, '/'), '-')"
      parse: text
      timeout: 1h
      retry: {attempts: 2, delay: 1s}
      output: archive

  - tool: {name: file__glob, args: {pattern: "backup-*.tar.gz", path: !expr to}}
  - for_each:
      over: slice(pipe.matches, 0, -keep)
      on_error: abort
      do: {tool: {name: file__delete, args: {path: !expr item}}}
      collect: {transform: {value: "{archive: archive, deleted: map(pipe, file -> file.path)}"}}

finally:
  - shell: {command: rm -f -- "$TO/$DRAFT", env: *places, undoes: false}
