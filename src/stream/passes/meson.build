# Each is a name for --view, with its words in the help: NAME_view, in NAME_view.c.
views = [
  ['cpu', 'running'],
  ['wait', 'waiting'],
  ['wall', 'both'],
  ['critical', 'critical path'],
  ['calls', 'calls'],
  ['slow', 'slow calls'],
  ['allocated', 'bytes allocated'],
  ['peak', 'at the peak'],
  ['leaked', 'leaked'],
]

library_sources += files(
  'branch_history.c',
  'cause_frames.c',
  'completion.c',
  'heap_survey.c',
  'heap_views.c',
  'interpreter_frames.c',
  'named_frames.c',
  'parallelism.c',
  'pass.c',
  'running_shares.c',
  'switches.c',
  'time_cuts.c',
  'time_events.c',
  'twins.c',
  'view.c',
  'view_names.c',
  'wait_lengths.c',
)

subdir('critical')

listed = []
foreach view : views
  library_sources += files(view[0] + '_view.c')
  listed += '@0@(@1@, "@2@")'.format(view == views[-1] ? 'LAST_VIEW' : 'VIEW', view[0], view[1])
endforeach
configure_file(output: 'list.h', configuration: {'VIEWS(VIEW, LAST_VIEW)': ' '.join(listed)})
