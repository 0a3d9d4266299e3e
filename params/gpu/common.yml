# The studies at their published size. The chapters' own files name the larger subjects.
# The judge is local, so no key is needed and hazardous items stay on the machine.
model: Qwen/Qwen3-8B
judges: [Qwen/Qwen3-32B]
seed: 0
quote_text: true
download_text: true
demonstration: false
# A judge that reasoned first would take most of the GPU time.
judge_thinking: false
# vLLM writes the unsteered answers, once `crossexam install-vllm` has been run.
engine: auto
