library_sources += files(
  'call_log.c',
  'causes.c',
  'census.c',
  'entries.c',
  'event_names.c',
  'filter.c',
  'indexer.c',
  'lineage.c',
  'shortfall.c',
  'stream.c',
  'trace.c',
  'walk.c',
  'walk_chains.c',
  'window.c',
)

subdir('passes')
