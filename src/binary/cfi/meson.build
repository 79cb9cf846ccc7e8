library_sources += files(
  'cfi.c',
  'cfi_dump.c',
  'cfi_entry.c',
  'cfi_gaps.c',
  'cfi_go.c',
  'cfi_inferred.c',
  'cfi_rows.c',
  'cfi_table.c',
)
