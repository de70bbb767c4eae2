models:
  # Or claude-code, gemini-cli or opencode. A plain model works too.
  coder: {provider: codex}
