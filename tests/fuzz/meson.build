# Each target also needs a line in seeds.py.
fuzz_targets = [
  'archive',
  'carried',
  'cfi',
  'config',
  'dwarf',
  'elf',
  'formula',
  'go_table',
  'jit_dump',
  'jit_map',
  'kallsyms',
  'probe',
  'recording',
  'trace_expression',
  'tracepoint',
]

foreach name : fuzz_targets
  executable('fuzz-' + name, name + '.c', get_option('fuzz') ? [] : 'replay.c',
    name == 'config' ? '../../src/cli/config.c' : [],
    include_directories: include_directories('..'),
    dependencies: libstint_dependency,
    link_args: get_option('fuzz') ? '-fsanitize=fuzzer' : [],
  )
endforeach
