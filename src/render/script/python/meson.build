library_sources += files(
  'child.c',
  'dictionaries.c',
  'handlers.c',
  'labels.c',
  'pickle.c',
  'skeleton.c',
)

library_sources += custom_target('python_modules',
  input: files('stint_script.py', 'Core.py', 'EventClass.py', 'Util.py', 'perf_trace_context.py'),
  output: 'python_modules.c',
  command: [find_program('embed'), '@INPUT@'],
  capture: true,
)
