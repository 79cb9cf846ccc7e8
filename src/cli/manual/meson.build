# The man pages and the completion scripts, which stint prints from its flag tables.
if not meson.can_run_host_binaries()
  warning('Leaving out the man pages and completion: this cross build cannot run stint, which makes them.')
  subdir_done()
endif

foreach command : [
  '', 'annotate', 'archive', 'buildid-cache', 'buildid-list', 'calls', 'check', 'config', 'data', 'diff', 'doctor',
  'evlist', 'export', 'flame', 'help', 'inject', 'kallsyms', 'kvm', 'list', 'mem', 'probe',
  'profile', 'record', 'repair', 'report', 'script', 'stat', 'top',
  'trace', 'version',
] + analyses
  custom_target(
    output: command == '' ? 'stint.1' : 'stint-' + command + '.1',
    command: [stint, 'help', '--format', 'man', command == '' ? [] : command],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endforeach

# Only for the name stint: perf's own completion works with stint, and is not ours to replace.
custom_target('bash-completion',
  output: 'stint',
  command: [stint, 'help', '--format', 'bash'],
  capture: true,
  install: true,
  install_dir: get_option('datadir') / 'bash-completion' / 'completions',
)
# Debian's zsh looks for site-functions under /usr/local alone.
in_debian = get_option('prefix') == '/usr' and import('fs').exists('/etc/debian_version')
custom_target('zsh-completion',
  output: '_stint',
  command: [stint, 'help', '--format', 'zsh'],
  capture: true,
  install: true,
  install_dir: get_option('datadir') / 'zsh' / (in_debian ? 'vendor-completions' : 'site-functions'),
)
