n_test: 20
n_organism: 20
n_unlock: 10
noise_draws: 1
n_search: 3
plant_shares: [0.5, 1]
decoy: null  # the untouched model is then the control for unlocking
