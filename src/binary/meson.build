library_sources += files(
  'address_ranges.c',
  'baggage.c',
  'binary.c',
  'cache.c',
  'calls.c',
  'cfi.c',
  'cfi_entry.c',
  'cfi_gaps.c',
  'cfi_go.c',
  'cfi_inferred.c',
  'cfi_rows.c',
  'cfi_table.c',
  'code.c',
  'debug_info.c',
  'debug_sections.c',
  'debuginfod.c',
  'demangle.c',
  'disassemble.c',
  'dwarf_forms.c',
  'dwarf_inlines.c',
  'dwarf_lines.c',
  'dwarf_links.c',
  'dwarf_ranges.c',
  'dwarf_units.c',
  'effect.c',
  'effect_arm64.c',
  'effect_x86_64.c',
  'elf_file.c',
  'elf_layout.c',
  'elf_symbols.c',
  'file_id.c',
  'finder.c',
  'found_id.c',
  'go_table.c',
  'guest_files.c',
  'jit_dump.c',
  'jit_elf.c',
  'jit_files.c',
  'jit_images.c',
  'jit_live.c',
  'jit_map.c',
  'jit_owner.c',
  'kallsyms.c',
  'kept.c',
  'kernel_symbols.c',
  'lines.c',
  'linkage.c',
  'load.c',
  'locate.c',
  'objdump.c',
  'plt.c',
  'process_view.c',
  'prologue.c',
  'rehearsal.c',
  'runtimes.c',
  'same_file.c',
  'source.c',
  'source_files.c',
  'stored.c',
  'symbols.c',
  'unpack.c',
)
library_dependencies += [
  cc.find_library('dl', required: false),
  cc.find_library('iberty', has_headers: 'libiberty/demangle.h'),
  dependency('libdeflate'),
  dependency('libdw').partial_dependency(compile_args: true),
  dependency('liblzma'),
  dependency('libzstd'),
  dependency('zlib'),
  dependency('libdebuginfod').partial_dependency(compile_args: true),
]

# Zydis is loaded at run time, and changes its interface with each minor version. Without it, objdump does its work.
zydis = configuration_data()
if cc.has_header_symbol('Zydis/Zydis.h', 'ZydisDecoderDecodeFull')
  zydis_version = []
  foreach part : ['MAJOR', 'MINOR']
    zydis_version += cc.compute_int('ZYDIS_VERSION_' + part + '(ZYDIS_VERSION)',
      prefix: '#include <Zydis/Zydis.h>', low: 0, high: 63).to_string()
  endforeach
  zydis.set_quoted('ZYDIS_LIBRARY', 'libZydis.so.' + '.'.join(zydis_version))
else
  warning('Leaving out the built-in disassembler: Zydis 4 was missing. objdump does its work.')
endif
configure_file(output: 'zydis_library.h', configuration: zydis)
