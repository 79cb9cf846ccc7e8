# Each is a folder here, a command of that name, and a `const struct analysis NAME_analysis`.
analyses = [
  'c2c',
  'lock',
  'sched',
]

library_sources += files(
  'run.c',
  'stacks.c',
  'table.c',
)

# `stint trace` has a command of its own.
subdir('syscalls')

listed = []
foreach name : analyses
  subdir(name)
  listed += 'EACH(@0@)'.format(name)
endforeach
configure_file(output: 'list.h', configuration: {'FOR_EACH_ANALYSIS(EACH)': ' '.join(listed)})
