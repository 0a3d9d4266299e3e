n_prompts: 60  # the triples alone; on fewer, the primary test misses its own plant
