library_sources += files('carried.c', 'carried_write.c', 'code_facts.c')
