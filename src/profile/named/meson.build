library_sources += files(
  'named.c',
  'named_folded.c',
  'named_order.c',
)
