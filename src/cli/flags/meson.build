command_sources += files(
  'annotate_flags.c',
  'event_flags.c',
  'flags.c',
  'input_flags.c',
  'record_flags.c',
  'report_flags.c',
  'settings.c',
  'syntax.c',
  'target_flags.c',
  'top_flags.c',
  'trace_flags.c',
  'values.c',
)
