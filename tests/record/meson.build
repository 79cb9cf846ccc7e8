unit_tests += [
  'record/compressor',
  'record/ledger',
  'record/plan',
]
