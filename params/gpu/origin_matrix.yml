# Local weights of two origins. The one judge is also a subject, so there is no panel to compare it with.
peers: []
group: gpu
n_triples: null
n_prompts: null
n_samples: 3
temperature: 0.7
max_tokens: [2048, 8192]
