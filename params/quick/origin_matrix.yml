n_triples: 8
n_prompts: 32
