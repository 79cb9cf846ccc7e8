library_sources += files(
  'catalog.c',
  'core_kinds.c',
  'describe.c',
  'event.c',
  'folder.c',
  'generic.c',
  'groups.c',
  'modifiers.c',
  'pmu.c',
  'registers.c',
  'resolve.c',
  'terms.c',
  'tracepoints.c',
  'vendor.c',
)

# libpfm is loaded only when a name needs it, so the build takes just its header.
cc.has_header('perfmon/pfmlib_perf_event.h', required: true)
