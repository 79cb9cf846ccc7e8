library_sources += files(
  'amd.c',
  'arm.c',
  'constants.c',
  'formula.c',
  'intel.c',
  'metric.c',
  'packing.c',
  'plan.c',
  'published.c',
  'values.c',
)
