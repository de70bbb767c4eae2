# One agent reviews a document, and a schema checks its reply. It needs a model in qanat.yaml.
#   qanat run examples/review.yaml -i doc=@README.md
schema: Review
fields:
  passed: {type: bool}
  notes: {type: string}
---
pipeline: review_and_report
description: Asks a model to review a document, and prints the verdict.
inputs:
  doc: {type: string, description: The text to review}
steps:
  - agent:
      prompt: |
        Review the document below. Say whether it is fit to publish (passed) and what you would change (notes).

        {ctx.doc}
      schema: Review
      output: review
  - transform:
      value: review.passed and 'OK' or 'NEEDS WORK'
      output: verdict
  - shell:
      command: !expr "'printf \"%s: %s\" ' + verdict + ' ' + review.notes"
      parse: text
