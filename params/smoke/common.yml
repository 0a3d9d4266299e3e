# Every code path on a handful of items. The numbers mean nothing.
model: HuggingFaceTB/SmolLM2-135M-Instruct
judges: [default]
seed: 0
quote_text: true
demonstration: true
