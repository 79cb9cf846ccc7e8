library_sources += files(
  'c2c.c',
  'callers.c',
  'line_tables.c',
  'memory_nodes.c',
  'outcomes.c',
  'sharing.c',
  'totals.c',
  'verdicts.c',
)
