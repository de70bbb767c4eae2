# Qanat's settings. Every key is optional. Keys and tokens go in .env, as NAME=value.
#
# Agent steps need a model:
# models:
#   default: {provider: anthropic, model: MODEL_NAME}   # with ANTHROPIC_API_KEY in .env
#   local: {provider: openai-compatible, base_url: "http://127.0.0.1:11434/v1", model: qwen3}
#
# safety:
#   max_cost_usd: 5   # for one run

env_file: .env
