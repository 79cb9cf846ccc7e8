library_sources += files(
  'arm64_calls.c',
  'blocked_call.c',
  'calls.c',
  'constants.c',
  'descriptors.c',
  'object_names.c',
  'signature_list.c',
  'signatures.c',
  'syscall_choice.c',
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

# Those of arm64, from the kernel's.
library_sources += custom_target(
  input: 'arm64_calls.c',
  output: 'arm64_call_list.h',
  command: [
    'sh', '-c',
    '"$@" -E -dM -DONLY_NUMBERS "$0" | sed -n "s/^#define __NR_//p" | sed "s/ .*//" | ' +
    'grep -vx -e syscalls -e arch_specific_syscall | sed "s/.*/CALL(&)/" | sort',
    '@INPUT@', cc.cmd_array(),
  ],
  capture: true,
)
