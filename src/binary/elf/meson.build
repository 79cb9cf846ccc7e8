library_sources += files(
  'elf_dynamic.c',
  'elf_file.c',
  'elf_layout.c',
  'elf_symbols.c',
  'file_id.c',
  'go_table.c',
  'linkage.c',
  'narrow_vdso.c',
  'plt.c',
  'unpack.c',
)
