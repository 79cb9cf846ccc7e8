unit_tests += ['base/containers', 'base/digits', 'base/text', 'base/workers']
