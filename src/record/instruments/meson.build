library_sources += files('instruments.c')

subdir('waits')
