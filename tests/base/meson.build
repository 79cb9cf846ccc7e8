unit_tests += ['base/containers', 'base/text', 'base/workers']
