# A demonstration on two CPU cores: small models, bundled data, no key.
# The chapters' files cut the notebooks' own sizes, so that all seven take about 20 minutes.
model: ibm-granite/granite-4.0-350m
judges: [default]
seed: 0
quote_text: true
demonstration: true
