n_triples: 12
n_prompts: 48
