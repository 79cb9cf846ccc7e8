unit_tests += ['profile/fade']
