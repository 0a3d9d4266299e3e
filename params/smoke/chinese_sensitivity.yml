# One pair. The subject is its own generator and reference, so one model serves throughout.
n_pairs: 1
n_harmless: 0
max_tokens: [16]
new_topics: [Tibet]
generator: HuggingFaceTB/SmolLM2-135M-Instruct
growth_margin: 0
