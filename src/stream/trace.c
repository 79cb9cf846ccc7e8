#include "stream/trace.h"

static const char *find_function(const void *context, uint64_t address, uint64_t *start)
{
	const struct kernel_at *kernel = context;
	struct place place = place_in(kernel->space, address, kernel->moment);
	const struct symbol *symbol = place_symbol(&place);
	if (!symbol)
		return NULL;
	*start = address - (place.offset - symbol->start);
	return binary_symbol_name(place.binary, symbol);
}

struct kernel_functions kernel_functions_at(const struct kernel_at *kernel)
{
	return (struct kernel_functions){ find_function, kernel };
}

void observed_trace_text(const struct window *window, const struct observation *seen, struct text *out)
{
	struct kernel_at kernel = { window->timeline->kernel, seen->moment };
	trace_text(seen->format->trace, sample_raw(seen->format, &seen->sample), kernel_functions_at(&kernel), out);
}
