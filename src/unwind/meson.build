library_sources += files(
  'code_questions.c',
  'copy_walk.c',
  'expression.c',
  'known_code.c',
  'lost_pointer.c',
  'skid.c',
  'step.c',
  'unwinder.c',
  'walked_chain.c',
)
