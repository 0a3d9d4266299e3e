n_transcripts: 120
n_questions: 8
n_shared: 120  # the replies that chapter 1 has read
