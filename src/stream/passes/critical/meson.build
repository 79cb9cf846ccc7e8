library_sources += files(
  'path.c',
  'portions.c',
  'stretch.c',
  'threads.c',
)
