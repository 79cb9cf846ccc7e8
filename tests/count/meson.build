unit_tests += ['count/sheet']
