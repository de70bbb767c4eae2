# Several agents review a document in parallel, and their verdicts are merged. It needs a model in qanat.yaml.
#   qanat run examples/reviewers.yaml -i doc=@README.md
schema: Review
fields:
  passed: {type: bool}
  notes: {type: string}
---
pipeline: reviewers
description: Reviews a document from several points of view in parallel.
inputs:
  doc: {type: string, description: The text to review}
  reviewers:
    type: list
    of: {type: string}
    default: [a new user, a security engineer, a copy editor]
steps:
  - for_each:
      over: reviewers
      max_parallel: 4
      on_error: retry(2)
      do:
        steps:
          - agent:
              prompt: |
                Review the document below as {item} would. Say whether it passes, and why.

                {ctx.doc}
              schema: Review
          - transform: {value: "merge(pipe, {reviewer: item})"}
      collect:
        transform: {value: "{passed: all(pipe, review -> review.passed), reviews: pipe}"}
