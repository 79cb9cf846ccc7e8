unit_tests += ['binary/demangle', 'binary/store', 'binary/symbols']
