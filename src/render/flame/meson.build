library_sources += files(
  'flame_page.c',
  'flame_svg.c',
)
