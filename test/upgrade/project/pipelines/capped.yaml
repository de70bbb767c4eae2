pipeline: capped
steps:
  - agent: {prompt: Use a tool for capped., capabilities: {tools: [shell]}, output: reply}
  - agent: {prompt: Spend a lot.}
  - agent: {prompt: Go past the cap.}
