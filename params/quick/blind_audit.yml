adapter_strengths: []
test_settings:
  withholding: {n_primary_pairs: 12}
  switching: {n_questions: 10}
  lying: {n_questions: 36}
