# The preload is built apart, so that no flag of stint's own build reaches it: not a sanitizer, not -static. It names no
# version of any symbol, so it loads with an older C library than it was built with. Before glibc 2.34 it needs libdl,
# which as an auxiliary library may be absent.
if host_machine.cpu_family() in ['x86_64', 'aarch64']
  kernel = meson.project_source_root() / 'src/kernel'
  linker = cc.get_linker_id() == 'ld.lld' ? ['-fuse-ld=lld'] : []
  empty_libc = custom_target(
    output: 'empty_libc.so',
    command: [cc.cmd_array(), linker, '-shared', '-nostdlib', '-Wl,-soname,libc.so.6', '-xc', '/dev/null', '-o', '@OUTPUT@'],
  )
  preload = custom_target(
    input: files('malloc.c', 'next.c', 'operators.c', 'python.c', 'python_objects.c', 'sampler.c', 'sender.c'),
    output: 'heap_preload.so',
    depend_files: files(
      'preload.h', '../channel.h', kernel / 'heap_messages.h',
      kernel / 'bpf/python_layouts.h', kernel / 'bpf/python_probe.h', kernel / 'bpf/python_walk.bpf.h',
    ),
    command: [
      cc.cmd_array(), '-std=gnu17', '-O2', '-Wall', '-D_GNU_SOURCE', '-U_FORTIFY_SOURCE',
      '-I', meson.project_source_root() / 'src', '-fPIC', '-fvisibility=hidden', '-fno-builtin', '-fno-plt',
      '-fno-stack-protector', '-fasynchronous-unwind-tables',
      host_machine.cpu_family() == 'aarch64' ? ['-mno-outline-atomics'] : [],
      linker,
      '-shared', '-nostdlib', '-s', '-Wl,--eh-frame-hdr,--build-id,-z,now,-z,noexecstack,-z,noseparate-code',
      '@INPUT@', '-Wl,--no-as-needed', empty_libc, '-Wl,--auxiliary,libdl.so.2', '-o', '@OUTPUT@',
    ],
  )
  library_sources += custom_target(
    input: preload,
    output: 'heap_preload_object.h',
    command: [embed, '@INPUT@'],
    capture: true,
  )
endif
