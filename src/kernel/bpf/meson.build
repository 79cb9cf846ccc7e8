library_sources += files(
  'function_timer.c',
  'heap_tracer.c',
  'kernel_enums.c',
  'maps.c',
  'python_tracer.c',
  'subject_names.c',
  'syscall_tracer.c',
  'wait_tracer.c',
)

# Each NAME.bpf.c becomes the packed bytes in NAME_object.h.
bpf_programs = [
  'function_probe',
  'heap_probe',
  'python_probe',
  'syscall_probe',
  'wait_probe',
]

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

wait_probe_config.set('NO_BPF_UNWINDER', not get_option('bpf_unwinder'))
if without_bpf == ''
  multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  foreach name : bpf_programs
    object = custom_target(
      input: name + '.bpf.c',
      output: name + '.bpf.o',
      depfile: name + '.bpf.d',
      command: [
        bpf_compiler, '-target', 'bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-fno-stack-protector',
        get_option('bpf_unwinder') ? [] : '-DNO_BPF_UNWINDER',
        '-I', meson.project_source_root() / 'src', '-idirafter', libbpf.get_variable('includedir'),
        '-idirafter', '/usr/include' / multiarch, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@',
      ],
    )
    library_sources += custom_target(
      input: object,
      output: name + '_object.h',
      command: [embed, '--packed', '@INPUT@'],
      capture: true,
    )
  endforeach
  library_dependencies += libbpf
else
  wait_probe_config.set_quoted('WITHOUT_BPF', without_bpf)
  warning('Leaving out --off-cpu=bpf: ' + without_bpf + '. The other two means of recording waits remain.')
endif
configure_file(output: 'wait_probe_config.h', configuration: wait_probe_config)
