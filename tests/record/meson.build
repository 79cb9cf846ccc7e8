unit_tests += [
  'record/compressor',
  'record/jvm',
  'record/ledger',
  'record/plan',
  'record/python',
]
