library_sources += files(
  'completion.c',
  'cpu_view.c',
  'named_frames.c',
  'pass.c',
  'running_shares.c',
  'time_cuts.c',
  'time_events.c',
  'twins.c',
  'view.c',
  'view_names.c',
  'wait_view.c',
  'wall_view.c',
)
