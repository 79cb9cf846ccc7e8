library_sources += files(
  'call_plan.c',
  'call_probes.c',
  'calls.c',
)
