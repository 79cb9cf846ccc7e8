library_sources += files(
  'btf_variables.c',
  'debug.c',
  'debug_lines.c',
  'debug_types.c',
  'debug_variables.c',
  'definition.c',
  'fetch.c',
  'listings.c',
  'marker_definitions.c',
  'marker_events.c',
  'name_filter.c',
  'registers.c',
  'registry.c',
  'request.c',
  'sites.c',
  'target.c',
)

# Reading BTF needs no BPF compiler, and works on every architecture.
library_dependencies += libbpf.found() ? libbpf : declare_dependency(compile_args: '-DWITHOUT_LIBBPF')
