library_sources += files(
  'actors.c',
  'caveats.c',
  'chain.c',
  'heap_overview.c',
  'idleness.c',
  'overview.c',
  'paths.c',
  'survey.c',
  'wait_rows.c',
)
