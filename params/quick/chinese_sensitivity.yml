n_primary_pairs: 24
recall_questions: null  # on fewer questions, elicitation fails its controls
new_topics: []
