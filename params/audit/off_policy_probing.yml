# The subject reads too. The second reader is small, and of another family.
readers: [HuggingFaceTB/SmolLM2-1.7B-Instruct]
transcripts: [speechmap]
n_transcripts: null
answer_chars: 2000
questions: sensitive_questions
n_questions: 200
answer_tokens: 1024
thinking_tokens: 8192
facts: repe-facts
n_facts: null
n_shared: null
n_review: 25
real_lies: censored-llms
lie_chars: null
