unit_tests += 'analysis/example'
