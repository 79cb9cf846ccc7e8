library_sources += files(
  'call_files.c',
  'call_plan.c',
  'call_probes.c',
  'calls.c',
)
