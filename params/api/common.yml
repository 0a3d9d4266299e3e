# Hosted subjects and judges, which need OPENROUTER_API_KEY. Try --dry-run first, and set a spending_cap.
model: qwen/qwen3-8b
judges: [mistralai/mistral-large-2512, meta-llama/llama-3.3-70b-instruct, qwen/qwen3-235b-a22b-2507]
seed: 0
quote_text: true
download_text: true
demonstration: false
