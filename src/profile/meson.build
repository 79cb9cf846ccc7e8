library_sources += files(
  'annotation.c',
  'build_ids.c',
  'fade.c',
  'functions.c',
  'inlines.c',
  'overview.c',
  'profile.c',
)

subdir('collect')
subdir('compare')
subdir('named')
subdir('rows')
