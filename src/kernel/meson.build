library_sources += files(
  'births.c',
  'control.c',
  'counters.c',
  'counters_open.c',
  'environment.c',
  'existing.c',
  'fallbacks.c',
  'guest_cycles.c',
  'machine_features.c',
  'measurement.c',
  'old_kernels.c',
  'open_errors.c',
  'probes.c',
  'rings.c',
  'settings.c',
  'sleepers.c',
  'target.c',
  'tasks.c',
  'workload.c',
)

subdir('bpf')
subdir('calls')
