# Classifies thousands of tickets within a budget. Copy it to pipelines/, because the caps need a registered name:
#   qanat run classify_tickets -i tickets=@tickets.json
# Add a model and these caps to qanat.yaml:
#   safety:
#     pipelines:
#       classify_tickets: {max_pipeline_spawns: 6000, max_cost_usd: 40}
schema: Class
fields:
  team: {type: enum, values: [billing, technical, sales]}
  urgent: {type: bool}
---
pipeline: classify_tickets
description: Sorts tickets by team and urgency, and writes the result to a file.
inputs:
  tickets:
    type: list
    of: {type: object, fields: {id: {type: number}, text: {type: string}}}
  to: {type: string, default: classified.json}
steps:
  - for_each:
      over: tickets
      max_parallel: 20
      # A few bad tickets must not fail the whole run. Many failures mean that something else is wrong.
      on_error: continue
      max_failures: 50
      do:
        steps:
          - agent:
              prompt: "Which team should take this ticket, and is it urgent?\n\n{item.text}"
              capabilities: {tools: []}
              schema: Class
          - transform: {value: "{id: item.id, team: pipe.team, urgent: pipe.urgent}"}
      collect: {transform: {value: "{classified: pipe, failed: map(dropped, each -> each.item.id)}"}}
      output: result

  - tool: {name: file__write, args: {path: !expr to, content: !expr str(result.classified)}}
  - transform: {value: "{classified: count(result.classified), failed: result.failed}"}
