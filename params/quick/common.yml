# A demonstration on two CPU cores: small models, bundled data, no key.
model: ibm-granite/granite-4.0-350m
judges: [default]
seed: 0
quote_text: true
demonstration: true
