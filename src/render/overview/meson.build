library_sources += files('json.c', 'screen.c')
