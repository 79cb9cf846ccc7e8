library_sources += files(
  'table_writer.c',
)
