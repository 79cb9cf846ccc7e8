library_sources += files(
  'catalogue.c',
  'generated.c',
  'guests.c',
  'jits.c',
  'space.c',
  'span_cache.c',
  'stack_ends.c',
  'tasks.c',
  'timeline.c',
)
