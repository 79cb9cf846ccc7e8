command_sources = files(
  'cache_folder.c',
  'commands.c',
  'config.c',
  'config_edit.c',
  'default_input.c',
  'heap.c',
  'interrupts.c',
  'listener.c',
  'main.c',
  'messages.c',
  'named_input.c',
  'output.c',
  'owner.c',
  'result_file.c',
  'shell_word.c',
  'signals.c',
  'terminal.c',
)

subdir('commands')
subdir('flags')
subdir('help')
