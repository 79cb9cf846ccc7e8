library_sources += custom_target('page_template',
  input: files(
    'page.html', 'page.css',
    'controls.js', 'dom.js', 'graph.js', 'palette.js', 'profile.js', 'selection.js', 'state.js',
    'strip.js', 'sums.js', 'table.js', 'tree.js', 'words.js', 'main.js',
  ),
  output: 'page_template.c',
  command: [find_program('embed'), '@INPUT@'],
  capture: true,
)
