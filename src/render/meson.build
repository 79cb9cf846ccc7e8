library_sources += files(
  'event_list.c',
  'metric_list.c',
  'evlist.c',
  'header_text.c',
)

subdir('calls')
subdir('export')
subdir('flame')
subdir('overview')
subdir('page')
subdir('report')
subdir('script')
subdir('stat')
subdir('table')
subdir('trace')
