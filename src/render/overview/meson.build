library_sources += files('heap_screen.c', 'json.c', 'screen.c')
