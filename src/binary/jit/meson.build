library_sources += files(
  'jit_dump.c',
  'jit_elf.c',
  'jit_files.c',
  'jit_images.c',
  'jit_live.c',
  'jit_map.c',
  'jit_owner.c',
  'runtimes.c',
)
