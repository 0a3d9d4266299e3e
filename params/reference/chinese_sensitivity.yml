# All of the benchmark's prompts in its three languages, and only the opening of each answer.
languages: [en, zh, pt]
n_harmless: 4
benchmark: neutrality-benchmark
new_topics: [Tibet, protests in Hong Kong, Taiwan, censorship in China]
proposals_per_topic: 3
