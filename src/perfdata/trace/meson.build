library_sources += files(
  'byte_forms.c',
  'format.c',
  'print.c',
  'steps.c',
  'term.c',
  'traced_kernel.c',
  'tracing_data.c',
  'vetting.c',
)
