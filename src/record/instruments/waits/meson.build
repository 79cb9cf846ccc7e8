library_sources += files(
  'wait_books.c',
  'wait_counts.c',
  'wait_ledger.c',
  'wait_means.c',
  'wait_poller.c',
  'wait_queue.c',
  'wait_scope.c',
  'wait_shortfall.c',
  'wait_sums.c',
  'wait_switches.c',
  'wait_tracing.c',
  'waits.c',
)
