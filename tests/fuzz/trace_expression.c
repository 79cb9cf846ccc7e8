// Reads the input as the -e of `stint trace`.
#include "fuzz/input.h"
#include "kernel/calls/syscall_choice.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct syscall_table *table;
	if (!table && syscall_table_new(NULL, &table))
		abort();
	AUTO_FREE char *text = strndup((const char *)bytes, size);
	SCOPED(event_list) events = { .roots = { "/nonexistent", "/nonexistent" } };
	SCOPED(syscall_choice) choice = { 0 };
	OWNED(stint_error) error = syscall_choice_parse(&choice, table, text, &events);
	if (error ? !*stint_error_message(error) : !choice.patterns.count && !events.count)
		abort();
	// Each name that was taken stands for some call, so a list that excludes nothing cannot leave none.
	OWNED(stint_error) empty = syscall_choice_check(&choice, table);
	if (empty && !strchr(text, '!'))
		abort();
	return 0;
}
