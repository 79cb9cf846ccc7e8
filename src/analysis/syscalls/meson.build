library_sources += files(
  'syscall_reader.c',
  'syscall_sums.c',
)
