unit_tests += ['profile/chain_cache', 'profile/fade', 'profile/tree']
