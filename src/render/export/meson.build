library_sources += files(
  'firefox.c',
  'folded.c',
  'jsonl.c',
  'perf_json.c',
  'perfetto.c',
  'pprof.c',
)
