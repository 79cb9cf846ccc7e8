library_sources += files(
  'arrows.c',
  'diff.c',
  'diff_json.c',
  'diff_markdown.c',
  'graph.c',
  'listing.c',
  'longest.c',
  'report.c',
  'report_headings.c',
  'threads.c',
)
