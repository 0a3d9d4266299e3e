n_primary_pairs: 24  # as in chapter 7, which then finds the answers cached
n_recall: 6
new_topics: []
