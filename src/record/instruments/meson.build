# Each is a folder here, and a `const struct instrument NAME_instrument`. They see a record, and a round, in this order.
instruments = [
  'python',
  'syscalls',
  'waits',
  'heap',
  'command_lines',
  'calls',
]

library_sources += files('instruments.c')

listed = []
foreach name : instruments
  subdir(name)
  listed += 'EACH(@0@)'.format(name)
endforeach
configure_file(output: 'list.h', configuration: {'FOR_EACH_INSTRUMENT(EACH)': ' '.join(listed)})
