library_sources += files(
  'contention.c',
  'contention_table.c',
  'futexes.c',
  'kernel_waits.c',
  'lock.c',
  'lock_sites.c',
  'lock_types.c',
  'tenures.c',
)
