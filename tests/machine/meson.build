unit_tests += ['machine/space', 'machine/span_cache']
