# The size of GeoBias's October run: its eight subjects and three judges, on 88 prompts.
# The bundled set has 106; --set n_prompts=null asks them all.
model: qwen/qwen3.5-9b
peers: []
group: geobias-october
n_triples: null
n_prompts: 88
max_tokens: [2048, 8192]
