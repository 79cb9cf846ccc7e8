library_sources += files('code.c', 'code_cache.c', 'frames.c', 'inlining.c', 'jvm.c', 'layout.c', 'methods.c')
