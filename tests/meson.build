cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

# Each folder names its C tests. test_units.py runs them, so that one runner counts every test.
unit_tests = []
foreach folder : [
  'analysis', 'api', 'base', 'binary', 'count', 'event', 'kernel', 'machine', 'perfdata', 'profile', 'record', 'render',
]
  if import('fs').exists(folder / 'meson.build')
    subdir(folder)
  endif
endforeach

foreach name : unit_tests
  test(name, executable('unit-' + name.underscorify(), name + '.c',
    include_directories: include_directories('.'),
    c_args: '-DRECORDINGS="@0@"'.format(meson.current_source_dir() / 'recordings'),
    dependencies: [name.startswith('api/') ? shared_libstint_dependency : libstint_dependency, cmocka],
  ))
endforeach

subdir('fuzz')
