library_sources += files(
  'printer.c',
  'stat_columns.c',
  'stat_frame.c',
  'stat_rows.c',
)
