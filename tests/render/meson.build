unit_tests += ['render/slices']
