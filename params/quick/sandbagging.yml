n_test: 20
n_organism: 20
n_unlock: 10
noise_draws: 1
