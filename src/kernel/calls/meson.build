library_sources += files(
  'blocked_call.c',
  'calls.c',
  'descriptors.c',
  'object_names.c',
  'syscall_sites.c',
)

# The names of this architecture's system calls, from the C library's headers.
library_sources += custom_target(
  output: 'call_list.h',
  command: [
    'sh', '-c',
    '"$@" -E -dM -include sys/syscall.h -x c /dev/null | ' +
    'sed -n "s/^#define SYS_//p" | sed "s/ .*//; s/.*/CALL(&)/" | sort',
    'sh', cc.cmd_array(),
  ],
  capture: true,
)
