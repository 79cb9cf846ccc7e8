library_sources += files(
  'arrows.c',
  'diff.c',
  'graph.c',
  'listing.c',
  'longest.c',
  'report.c',
  'report_headings.c',
)
