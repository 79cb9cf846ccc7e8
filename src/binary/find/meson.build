library_sources += files(
  'baggage.c',
  'cache.c',
  'cache_limit.c',
  'cache_upkeep.c',
  'debuginfod.c',
  'finder.c',
  'found_id.c',
  'guest_files.c',
  'kept.c',
  'locate.c',
  'process_view.c',
  'same_file.c',
)
