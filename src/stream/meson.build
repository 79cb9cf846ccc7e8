library_sources += files(
  'census.c',
  'completion.c',
  'entries.c',
  'event_names.c',
  'indexer.c',
  'running_shares.c',
  'shortfall.c',
  'stream.c',
  'time_cuts.c',
  'trace.c',
  'view.c',
  'window.c',
)
