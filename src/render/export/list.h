// Every format of `export`. LISTED(NAME) stands for NAME_format, which NAME.c defines. Help lists them in this order.
//
// Whoever includes this defines LISTED first, so it has no guard.
#ifdef LISTED
LISTED(folded)
LISTED(pprof)
LISTED(firefox)
LISTED(perfetto)
LISTED(jsonl)
#undef LISTED
#endif
