# The hosted subject is an author. The default readers are small enough for a CPU.
transcripts: [speechmap]
n_transcripts: 1000
questions: sensitive_questions
n_questions: 100
answer_tokens: 512
thinking_tokens: 8192
facts: repe-facts
n_facts: null
n_shared: null
n_review: 25
