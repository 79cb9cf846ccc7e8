library_sources += files(
  'format.c',
  'library.c',
  'tracepoints.c',
  'tracing_data.c',
)
