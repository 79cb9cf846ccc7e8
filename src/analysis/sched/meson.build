library_sources += files(
  'latency.c',
  'map.c',
  'sched.c',
  'scheduler.c',
  'summary.c',
  'threads.c',
  'timehist.c',
  'timehist_lines.c',
)
