library_sources += files(
  'markers.c',
  'program.c',
  'program_kernel.c',
)
