library_sources += files(
  'chain_cache.c',
  'collect.c',
  'collector.c',
  'extraction.c',
  'leaf_counts.c',
  'pile_counts.c',
  'place_frames.c',
  'shares.c',
)
