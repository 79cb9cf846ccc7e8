library_sources += files(
  'arrows.c',
  'cells.c',
  'diff.c',
  'graph.c',
  'listing.c',
  'overview.c',
  'report.c',
  'report_headings.c',
)
