library_sources += files(
  'classes.c',
  'hierarchy.c',
  'order.c',
  'row_latencies.c',
  'row_parts.c',
  'row_spreads.c',
  'rows.c',
  'tree.c',
)
