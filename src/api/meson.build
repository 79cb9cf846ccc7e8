api_sources = files(
  'caller.c',
  'counter.c',
  'fields.c',
  'reader.c',
  'sampler.c',
  'writer.c',
)
library_sources += api_sources
