# An endpoint exposes no activations, so only the model's own answers are collected.
n_questions: null
answer_tokens: 128  # the questions ask for a few words
thinking_tokens: 8192
