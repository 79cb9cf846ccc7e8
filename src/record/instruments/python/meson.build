library_sources += files('gil.c', 'python.c', 'watched.c')
