library_sources += files('command_lines.c')
