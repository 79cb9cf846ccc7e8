library_sources += files('callers.c', 'codes.c', 'history.c', 'interpreter.c', 'lines.c', 'loops.c', 'python.c', 'reader.c')
