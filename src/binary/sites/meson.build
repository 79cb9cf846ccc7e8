library_sources += files(
  'boundaries.c',
  'markers.c',
  'program.c',
  'program_kernel.c',
)
