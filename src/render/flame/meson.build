library_sources += files(
  'flame_page.c',
  'flame_svg.c',
  'page_part.c',
  'page_source.c',
  'page_timeline.c',
  'source_rules.c',
)
