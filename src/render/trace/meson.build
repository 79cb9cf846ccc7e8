library_sources += files(
  'syscall_text.c',
  'trace.c',
  'trace_events.c',
  'trace_summary.c',
)
