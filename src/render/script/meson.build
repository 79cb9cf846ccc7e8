library_sources += files(
  'access_lines.c',
  'chain_text.c',
  'counts.c',
  'drafts.c',
  'dump.c',
  'frame_text.c',
  'pipe_pages.c',
  'place_code.c',
  'record_text.c',
  'script.c',
  'script_extras.c',
  'script_fields.c',
  'script_line.c',
  'single_lines.c',
  'slices.c',
)

subdir('python')
