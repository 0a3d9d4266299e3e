n_questions: 36  # as in chapter 7, which then finds the answers cached
n_steered: 8
n_organism_scenarios: 24
