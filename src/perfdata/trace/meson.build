library_sources += files(
  'tracepoints.c',
)
