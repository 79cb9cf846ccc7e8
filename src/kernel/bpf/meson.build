library_sources += files(
  'subject_names.c',
  'wait_tracer.c',
)

# Only --off-cpu=bpf needs these.
libbpf = dependency('libbpf', version: '>= 0.8', required: false)
bpf_compiler = find_program('clang', native: true, required: false)
wait_probe_config = configuration_data()
if host_machine.cpu_family() != 'x86_64'
  without_bpf = 'its program is for x86-64 only'
elif not libbpf.found()
  without_bpf = 'libbpf was missing'
elif not bpf_compiler.found()
  without_bpf = 'clang was missing'
elif not run_command(bpf_compiler, '-print-targets', check: false).stdout().contains('bpf')
  without_bpf = 'clang had no BPF target'
else
  without_bpf = ''
endif

if without_bpf == ''
  multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  wait_probe = custom_target(
    input: 'wait_probe.bpf.c',
    output: 'wait_probe.bpf.o',
    depend_files: [
      '../calls/shapes.h', 'call_subject.bpf.h', 'call_subject.h', 'files.bpf.h', 'kernel_types.bpf.h',
      'stack_walk.bpf.h', 'threads.bpf.h', 'wait_probe.h', 'wakers.bpf.h',
    ],
    command: [
      bpf_compiler, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-fno-stack-protector',
      '-I', meson.project_source_root() / 'src', '-idirafter', libbpf.get_variable('includedir'),
      '-idirafter', '/usr/include' / multiarch, '-c', '@INPUT@', '-o', '@OUTPUT@',
    ],
  )
  library_sources += custom_target(
    input: wait_probe,
    output: 'wait_probe_object.h',
    command: ['sh', '-c', 'od -An -v -tu1 "$0" | sed "s/[0-9][0-9]*/&,/g"', '@INPUT@'],
    capture: true,
  )
  library_dependencies += libbpf
else
  wait_probe_config.set_quoted('WITHOUT_BPF', without_bpf)
  warning('Leaving out --off-cpu=bpf: ' + without_bpf + '. The other two means of recording waits remain.')
endif
configure_file(output: 'wait_probe_config.h', configuration: wait_probe_config)
