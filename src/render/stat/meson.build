library_sources += files(
  'stat_frame.c',
  'stat_rows.c',
)
