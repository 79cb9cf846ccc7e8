library_sources += files(
  'binary.c',
  'demangle.c',
  'exports.c',
  'demangle_simple.c',
  'lines.c',
  'load.c',
  'lock_words.c',
  'stored.c',
  'symbols.c',
)
library_dependencies += [
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  dependency('libdw').partial_dependency(compile_args: true),
  dependency('liblzma'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('libdebuginfod').partial_dependency(compile_args: true),
]

subdir('carried')
subdir('cfi')
subdir('code')
subdir('dwarf')
subdir('elf')
subdir('find')
subdir('jit')
subdir('kernel')
subdir('sites')
