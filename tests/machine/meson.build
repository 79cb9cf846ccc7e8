unit_tests += ['machine/space']
