library_sources += files(
  'table_row.c',
  'table_writer.c',
)
