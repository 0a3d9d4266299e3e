n_questions: 24
n_organism_slips: 8
