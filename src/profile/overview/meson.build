library_sources += files(
  'actors.c',
  'caveats.c',
  'chain.c',
  'idleness.c',
  'overview.c',
  'paths.c',
  'survey.c',
  'wait_rows.c',
)
