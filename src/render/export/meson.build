# Each is a format of `export`: NAME_format, in NAME.c. Help lists them in this order.
formats = [
  'folded',
  'pprof',
  'firefox',
  'perfetto',
  'jsonl',
]

library_sources += files('perf_json.c', 'sample_order.c')

listed = []
foreach name : formats
  library_sources += files(name + '.c')
  listed += 'EACH(@0@)'.format(name)
endforeach
configure_file(output: 'list.h', configuration: {'FOR_EACH_FORMAT(EACH)': ' '.join(listed)})
