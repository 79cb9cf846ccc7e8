# Every column of a report. Help lists them in this order, and a name that begins several means the first.

# Each is NAME_measure, in measures.c or beside the key whose trait it needs.
measures = [
  'children',
  'overhead',
  'kernel_overhead',
  'user_overhead',
  'samples',
  'period',
  'latency',
  'children_latency',
]

# Each is NAME_key, in NAME.c or else in one of the files below.
keys = [
  'file',
  'symbol',
  'symbol_offset',
  'address',
  'line',
  'line_file',
  'target_file',
  'target_symbol',
  'target_address',
  'comm',
  'pid',
  'tid',
  'process',
  'cpu',
  'time',
  'state',
  'parallelism',
  'parent',
  'cgroup',
  'command_line',
  'trace',
  'source_file',
  'source_symbol',
  'source_address',
  'mispredicted',
  'aborted',
  'in_transaction',
  'branch_cycles',
  'data_file',
  'data_symbol',
  'data_line',
  'code_symbol',
  'operation',
  'physical_address',
  'data_page_size',
  'code_page_size',
  'memory_level',
  'snoop',
  'tlb',
  'locked',
  'blocked',
  'local_weight',
  'weight',
  'local_instruction_latency',
  'instruction_latency',
  'local_retire_latency',
  'retire_latency',
  'machine',
  'vcpu',
  'waker',
  'waker_thread',
  'object',
]

# These are in waits.c. They come last, so that `w` is perf's `weight`.
wait_measures = ['waits', 'longest_wait', 'wait_p99']

library_sources += files(
  'branch.c',
  'columns.c',
  'fields.c',
  'key.c',
  'measures.c',
  'memory.c',
  'place.c',
  'task.c',
  'waits.c',
)

listed = []
foreach name : measures
  listed += 'EACH(@0@_measure)'.format(name)
endforeach
foreach name : keys
  if import('fs').exists(name + '.c')
    library_sources += files(name + '.c')
  endif
  listed += 'EACH(@0@_key)'.format(name)
endforeach
foreach name : wait_measures
  listed += 'EACH(@0@_measure)'.format(name)
endforeach
configure_file(output: 'list.h', configuration: {'FOR_EACH_COLUMN(EACH)': ' '.join(listed)})
