unit_tests += ['kernel/rings', 'kernel/settings', 'kernel/sleepers']
