unit_tests += ['render/pipe_pages', 'render/slices']
