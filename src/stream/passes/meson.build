library_sources += files(
  'completion.c',
  'running_shares.c',
  'time_cuts.c',
  'twins.c',
  'view.c',
)
