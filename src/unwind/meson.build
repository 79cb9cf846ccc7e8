library_sources += files('expression.c', 'lost_pointer.c', 'step.c', 'unwinder.c', )
