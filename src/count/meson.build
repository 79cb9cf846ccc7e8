library_sources += files(
  'counting.c',
  'cpu_times.c',
  'meter.c',
  'ratios.c',
  'sheet.c',
  'stat_read.c',
  'stat_write.c',
  'switch_watch.c',
  'tally.c',
  'topology.c',
)
library_dependencies += cc.find_library('m', required: false)
subdir('metrics')
