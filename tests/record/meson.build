unit_tests += [
  'record/backlog',
  'record/compressor',
  'record/jvm',
  'record/ledger',
  'record/plan',
  'record/python',
  'record/staging',
]

executable('replay-rings', meson.project_source_root() / 'bench/replay_rings.c', dependencies: libstint_dependency)
