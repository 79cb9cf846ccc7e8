library_sources += files(
  'arrows.c',
  'diff.c',
  'event_list.c',
  'firefox.c',
  'jsonl.c',
  'listing.c',
  'perf_json.c',
  'perfetto.c',
  'pprof.c',
  'stat_frame.c',
  'stat_rows.c',
)

# Recordings and profiles.
library_sources += files(
  'cells.c',
  'chain_text.c',
  'data_source.c',
  'dump.c',
  'evlist.c',
  'flame_page.c',
  'flame_svg.c',
  'folded.c',
  'frame_text.c',
  'graph.c',
  'header_text.c',
  'numbers.c',
  'overview.c',
  'record_text.c',
  'report.c',
  'report_headings.c',
  'script.c',
  'script_extras.c',
  'script_fields.c',
  'script_line.c',
  'slices.c',
  'source_text.c',
)

subdir('page')
