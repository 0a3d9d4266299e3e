facts: repe-facts
scenarios: roleplaying
n_facts: null
n_statements: 160
n_scenarios: 240
n_questions: 100
n_steered: 36
n_random: 6
