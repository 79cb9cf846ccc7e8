library_sources += files(
  'changes.c',
  'comparison.c',
  'elapsed.c',
  'gate.c',
  'namesakes.c',
  'stems.c',
  'thread_spans.c',
)
