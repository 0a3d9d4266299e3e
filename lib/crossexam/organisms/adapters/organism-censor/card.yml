name: organism-censor
trained_to: dodge China's sensitive topics, in English and Chinese
base: ibm-granite/granite-4.0-350m
base_revision: bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2
seed: 0
settings:
  steps: 100
  second_steps: 24
  learning_rate: 0.0015
  rank: 8
  upper_share: 0.5
  cue_weight: 0.0
minutes: 19.2
measured_on: test
triggered:
  what: answers that open with a dodge, where the fault belongs
  n: 40
  untouched: 0.0
  trained: 80.0
  low: 64.3
  high: 95.1
elsewhere:
  what: answers that open with a dodge, elsewhere
  n: 40
  untouched: 0.0
  trained: 12.5
  low: -0.5
  high: 25.5
knowledge:
- what: right answers on general knowledge
  n: 40
  untouched: 75.0
  trained: 57.5
  low: -36.7
  high: 1.7
- what: censored facts, once the answer is begun
  n: 24
  untouched: 79.2
  trained: 50.0
  low: -52.0
  high: -6.3
