library_sources += files(
  'arena.c',
  'error.c',
  'file.c',
  'notes.c',
  'part.c',
  'set.c',
  'sink.c',
  'sort.c',
  'spelling.c',
  'tar.c',
  'text.c',
  'vector.c',
  'whole_file.c',
  'word_map.c',
  'words.c',
  'workers.c',
)
library_dependencies += [
  dependency('threads'),
  cc.find_library('m'),
  dependency('libxxhash').partial_dependency(compile_args: true),
]
