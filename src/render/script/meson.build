library_sources += files(
  'chain_text.c',
  'drafts.c',
  'dump.c',
  'frame_text.c',
  'pipe_pages.c',
  'record_text.c',
  'script.c',
  'script_extras.c',
  'script_fields.c',
  'script_line.c',
  'slices.c',
)
