library_sources += files(
  'annotation.c',
  'build_ids.c',
  'call_causes.c',
  'callers.c',
  'fade.c',
  'functions.c',
  'inlines.c',
  'profile.c',
  'source_text.c',
  'spread.c',
  'traits.c',
)

subdir('collect')
subdir('compare')
subdir('keys')
subdir('named')
subdir('overview')
subdir('rows')
