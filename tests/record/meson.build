unit_tests += ['record/compressor', 'record/plan']
