library_sources += files(
  'backlog.c',
  'count_fence.c',
  'crew.c',
  'drain.c',
  'early_forks.c',
  'file_stamps.c',
  'jit_keeper.c',
  'layouts.c',
  'mapped_file.c',
  'mapped_files.c',
  'memory_image.c',
  'node_logs.c',
  'options.c',
  'output.c',
  'plan.c',
  'recorder.c',
  'resurvey.c',
  'round_unwinder.c',
  'runtime_variables.c',
  'spare_files.c',
  'staging.c',
  'totals.c',
  'triggers.c',
)

subdir('runtimes')
subdir('instruments')
