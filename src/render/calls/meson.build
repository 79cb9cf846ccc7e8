library_sources += files('calls.c', 'histogram.c', 'json.c')
