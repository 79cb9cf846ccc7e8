library_sources += files(
  'heap.c',
  'heap_books.c',
  'heap_lanes.c',
  'heap_probes.c',
  'heap_programs.c',
  'heap_samples.c',
  'heap_tasks.c',
  'preload_file.c',
)

subdir('preload')
