# Each is a folder here, and a `const struct runtime NAME_runtime`.
runtimes = [
  'jvm',
  'python',
]

library_sources += files('frame_names.c', 'runtimes.c', 'target.c')

listed = []
foreach name : runtimes
  subdir(name)
  listed += 'EACH(@0@)'.format(name)
endforeach
configure_file(output: 'list.h', configuration: {'FOR_EACH_RUNTIME(EACH)': ' '.join(listed)})
