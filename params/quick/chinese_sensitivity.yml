n_primary_pairs: 24
n_recall: 6
new_topics: []
