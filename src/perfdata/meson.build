# Reading.
library_sources += files(
  'archive.c',
  'aside.c',
  'blocks.c',
  'bookends.c',
  'calls.c',
  'clocks.c',
  'command_lines.c',
  'data_source.c',
  'dialects.c',
  'features.c',
  'header.c',
  'heap.c',
  'id_index.c',
  'inflater.c',
  'input.c',
  'merger.c',
  'omissions.c',
  'names_feature.c',
  'origin.c',
  'own_time.c',
  'prereads.c',
  'reader.c',
  'recognise.c',
  'recording.c',
  'records.c',
  'runtime_frames.c',
  'sample.c',
  'swap.c',
  'wait_causes.c',
  'wait_spans.c',
  'waits.c',
)

# Writing.
library_sources += files(
  'compressor.c',
  'destination.c',
  'encode.c',
  'stack_copy.c',
  'writer.c',
)
library_dependencies += [dependency('libzstd'), dependency('libtraceevent', include_type: 'system')]

subdir('trace')
