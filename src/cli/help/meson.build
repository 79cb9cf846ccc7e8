command_sources += files(
  'completion.c',
  'completion_bash.c',
  'completion_zsh.c',
  'help.c',
  'man_page.c',
)
