library_sources += files(
  'calls.c',
  'code.c',
  'disassemble.c',
  'effect.c',
  'effect_arm64.c',
  'effect_x86_64.c',
  'objdump.c',
  'prologue.c',
  'rehearsal.c',
)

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
