unit_tests += ['event/describe', 'event/machines', 'event/syntax']
