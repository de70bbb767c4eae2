# Deletes the local branches and worktrees whose pull requests are merged or closed, after asking.
# It needs gh, and GH_TOKEN in .env. Worktrees outside the project need their folder in shell.writable.
#   qanat run pr_merged_cleanup
pipeline: pr_merged_cleanup
description: Deletes the local branches and worktrees of finished pull requests, after asking.
inputs:
  limit: {type: number, default: 200, description: How many of the latest finished pull requests to look at}
  keep: {type: list, of: {type: string}, default: [main, master, develop], description: Branches that always stay}
strict: true
steps:
  - shell:
      command: gh pr list --state closed --limit "$LIMIT" --json headRefName,headRefOid
      env: {LIMIT: !expr limit}
      parse: json
      idempotent: true
      output: finished
  - shell:
      # Each line is a name and a commit. The current branch's line starts with a star, so it matches nothing.
      command: git for-each-ref --format='%(HEAD)%(refname:lstrip=2) %(objectname)' refs/heads
      parse: lines
      output: branches

  # If a branch has newer commits than its pull request, it has work that GitHub does not have.
  - transform:
      value: |
        filter(map(branches, line -> trim(line)), branch ->
          any(finished, pull -> branch == pull.headRefName + ' ' + pull.headRefOid and not contains(keep, pull.headRefName)))
      output: stale

  - ask:
      if: stale
      prompt: "Delete these branches, and their worktrees with any ignored files in them? {ctx.stale}"
      output: approval

  - for_each:
      over: stale
      max_parallel: 1
      on_error: continue
      do:
        shell:
          command: |
            read -r branch commit <<< "$BRANCH"
            [ "$(git rev-parse "refs/heads/$branch")" = "$commit" ] || { echo "$branch has new commits." >&2; exit 1; }
            worktree=$(git for-each-ref --format='%(worktreepath)' "refs/heads/$branch")
            # git refuses to remove a worktree that has uncommitted changes.
            if [ -n "$worktree" ]; then git worktree remove "$worktree"; fi
            git branch --quiet -D -- "$branch"
            printf '%s' "$branch"
          env: {BRANCH: !expr item}
          parse: text
          output: deletion
      collect:
        transform:
          value: "{deleted: pipe, left: map(dropped, each -> {branch: each.item, why: each.error.message})}"
