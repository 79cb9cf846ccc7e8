library_sources += files(
  'census.c',
  'completion.c',
  'entries.c',
  'event_names.c',
  'indexer.c',
  'shortfall.c',
  'stream.c',
  'trace.c',
  'view.c',
  'window.c',
)
