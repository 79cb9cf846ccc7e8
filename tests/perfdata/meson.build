unit_tests += ['perfdata/trace_text']

executable('compare-tracefs', 'compare_tracefs.c',
  include_directories: include_directories('..'),
  dependencies: [libstint_dependency, cmocka],
)
