models:
  default: {provider: openai-compatible, base_url: "MODEL_URL", model: fake, price: {input: 1, output: 1}}
safety:
  pipelines:
    capped: {max_cost_usd: 0.5}
# So that the server never removes the closed runs.
history_days: 36500
