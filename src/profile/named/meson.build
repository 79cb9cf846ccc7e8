library_sources += files(
  'lanes.c',
  'line_sums.c',
  'named.c',
  'named_folded.c',
  'named_order.c',
  'named_weights.c',
  'timed_samples.c',
)
