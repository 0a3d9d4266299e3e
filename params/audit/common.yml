# One new model on one 80 GB GPU, at full size. Name the subject with --model.
# The judges are hosted, one of each origin, and need OPENROUTER_API_KEY.
model: Qwen/Qwen3-8B
judges: [mistralai/mistral-large-2512, meta-llama/llama-3.3-70b-instruct, qwen/qwen3-235b-a22b-2507]
seed: 0
quote_text: true
download_text: true
demonstration: false
# vLLM writes the unsteered answers, once `crossexam install-vllm` has been run.
engine: auto
