#include "stream/trace.h"

struct kernel_view {
	const struct space *space;
	moment_t moment;
};

static const char *find_function(void *context, uint64_t address, uint64_t *start)
{
	const struct kernel_view *view = context;
	struct place place = place_in(view->space, address, view->moment);
	const struct symbol *symbol = place_symbol(&place);
	if (!symbol)
		return NULL;
	*start = address - (place.offset - symbol->start);
	return binary_symbol_name(place.binary, symbol);
}

void print_trace(struct trace_printer *printer, const struct window *window, const struct observation *seen,
		 struct cursor raw, struct text *out)
{
	struct kernel_view view = { window->timeline->kernel, seen->moment };
	trace_printer_print(printer, seen->format->attr.config, raw, find_function, &view, out);
}
