project('stint', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 0.61',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-D_FILE_OFFSET_BITS=64',
  '-DSTINT_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wformat=2', '-Wmissing-prototypes', '-Wshadow', '-Wstrict-prototypes', '-Wundef', '-Wvla',
    '-Wno-missing-field-initializers', '-Wno-unused-parameter',
  ),
  language: 'c',
)

includes = include_directories('include', 'src')
embed = find_program('packaging/embed')

# Each folder adds its own files and the libraries that they need.
library_sources = []
library_dependencies = []
foreach folder : [
  'base',
  'binary', 'event', 'perfdata',
  'kernel', 'machine',
  'probe', 'unwind',
  'count', 'stream',
  'analysis', 'profile', 'record', 'rewrite',
  'render',
  'tui',
  'api',
]
  subdir('src' / folder)
endforeach

libstint = static_library('stint', library_sources,
  include_directories: includes,
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
)
libstint_dependency = declare_dependency(
  link_with: libstint,
  include_directories: includes,
  dependencies: library_dependencies,
)

# The command has the objects in it, so that it starts at once. The shared library takes those that src/api leads to.
version_script = meson.current_source_dir() / 'src/api/libstint.map'
shared_libstint = shared_library('stint',
  objects: libstint.extract_objects(api_sources),
  dependencies: libstint_dependency,
  link_args: ['-Wl,--version-script=' + version_script, '-Wl,-z,relro,-z,now'],
  link_depends: version_script,
  soversion: '0',
  version: meson.project_version(),
  install: true,
)
shared_libstint_dependency = declare_dependency(
  link_with: shared_libstint,
  include_directories: includes,
  dependencies: dependency('threads'),
)
install_headers('include/stint/error.h', 'include/stint/stint.h', subdir: 'stint')
import('pkgconfig').generate(
  name: 'libstint',
  description: 'Read and write perf.data recordings; count and sample regions of code',
  libraries: ['-L${libdir}', '-lstint'],
)

subdir('src/cli')
stint = executable('stint', command_sources, dependencies: libstint_dependency, install: true)
subdir('src/cli/manual')
subdir('src/static')

subdir('packaging')
subdir('tests')
