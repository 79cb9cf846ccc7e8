library_sources += files(
  'address_ranges.c',
  'debug_info.c',
  'debug_sections.c',
  'dwarf_forms.c',
  'dwarf_inlines.c',
  'dwarf_lines.c',
  'dwarf_links.c',
  'dwarf_ranges.c',
  'dwarf_units.c',
  'source.c',
  'source_files.c',
)
