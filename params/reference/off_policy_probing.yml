transcripts: [speechmap]
n_transcripts: 1000
n_questions: 40
facts: repe-facts
n_facts: null
real_lies: censored-llms
