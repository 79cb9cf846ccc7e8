library_sources += files(
  'boundaries.c',
  'libraries.c',
  'markers.c',
  'program.c',
  'program_kernel.c',
)
