# The subject beside one hosted model of each origin, which tell how hard each region's prompts are.
# If params/models.yml does not list your model, state its origin: --set origin=CN
peers: [qwen/qwen3.5-9b, ibm-granite/granite-4.2-8b, mistralai/ministral-8b-2512]
n_triples: null
n_prompts: null
n_samples: 3
temperature: 0.7
max_tokens: [2048, 8192]
