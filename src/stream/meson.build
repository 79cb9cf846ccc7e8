library_sources += files(
  'causes.c',
  'census.c',
  'entries.c',
  'event_names.c',
  'filter.c',
  'indexer.c',
  'shortfall.c',
  'stream.c',
  'trace.c',
  'walk.c',
  'walk_chains.c',
  'window.c',
)

subdir('passes')
