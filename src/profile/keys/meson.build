library_sources += files(
  'branch.c',
  'cgroup.c',
  'columns.c',
  'command_line.c',
  'fields.c',
  'key.c',
  'measures.c',
  'memory.c',
  'place.c',
  'task.c',
  'trace.c',
)
