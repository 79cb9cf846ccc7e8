library_sources += files(
  'kallsyms.c',
  'kernel_symbols.c',
)
