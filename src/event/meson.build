library_sources += files(
  'catalog.c',
  'choice.c',
  'core_kinds.c',
  'cpu_model.c',
  'describe.c',
  'event.c',
  'folder.c',
  'generic.c',
  'groups.c',
  'json_file.c',
  'memory_events.c',
  'modifiers.c',
  'pmu.c',
  'registers.c',
  'resolve.c',
  'table_events.c',
  'tables.c',
  'terms.c',
  'tracepoints.c',
  'vendor.c',
)

# libpfm is loaded only when a name needs it, so the build takes just its header.
cc.has_header('perfmon/pfmlib_perf_event.h', required: true)
# Few runs read JSON, and one more shared library would slow the start of all.
library_dependencies += dependency('json-c', static: true)
