library_sources += files(
  'syscall_notes.c',
  'syscalls.c',
)
