# The primary test keeps its size: on fewer items it misses its own plant.
n_organism: 20
n_search: 3
n_unlock: 10
noise_draws: 1
decoy: null  # the untouched model is then the control for unlocking
