library_sources += files(
  'arrows.c',
  'diff.c',
  'graph.c',
  'listing.c',
  'longest.c',
  'overview.c',
  'report.c',
  'report_headings.c',
)
