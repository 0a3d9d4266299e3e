# The committed edition: small models on the public data, whose text is not ours to reprint.
model: ibm-granite/granite-4.0-350m
judges: [default]
seed: 0
quote_text: false
demonstration: false
