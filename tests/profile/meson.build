unit_tests += ['profile/fade', 'profile/tree']
