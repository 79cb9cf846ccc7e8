library_sources += files(
  'aliases.c',
  'catalogue.c',
  'generated.c',
  'guests.c',
  'inherited_maps.c',
  'jits.c',
  'losses.c',
  'space.c',
  'span_cache.c',
  'stack_ends.c',
  'tasks.c',
  'timeline.c',
)
