library_sources += custom_target('page_template',
  input: files(
    'page.html', 'page.css',
    'axis.js', 'chance.js', 'controls.js', 'dom.js', 'graph.js', 'keys.js', 'lane_picture.js', 'lanes.js',
    'lights.js', 'listings.js', 'palette.js', 'parts.js', 'profile.js', 'selection.js', 'source.js', 'state.js',
    'strip.js', 'sums.js', 'table.js', 'threads.js', 'timeline.js', 'tree.js', 'words.js', 'main.js',
  ),
  output: 'page_template.c',
  command: [find_program('embed'), '@INPUT@'],
  capture: true,
)
