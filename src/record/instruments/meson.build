library_sources += files('instruments.c')

subdir('command_lines')
subdir('waits')
