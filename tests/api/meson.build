unit_tests += ['api/recordings', 'api/region']
