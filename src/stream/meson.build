library_sources += files(
  'census.c',
  'entries.c',
  'event_names.c',
  'indexer.c',
  'shortfall.c',
  'stream.c',
  'trace.c',
  'window.c',
)

subdir('passes')
