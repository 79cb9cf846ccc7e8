// What the fuzzers of symbol sources share.
#pragma once

#include "binary/demangle.h"
#include "binary/symbols.h"
#include "fuzz/input.h"

/// Every symbol can be shown, and the place where it starts has a symbol that covers it.
static inline void check_symbols(const struct symbols *symbols)
{
	SCOPED(text) name = { 0 };
	FOR_EACH(slot, symbols) {
		const struct symbol *symbol = &slot->symbol, *found = symbols_at(symbols, symbol->start);
		if (symbol->start < symbol->end &&
		    (!found || found->start > symbol->start || found->end <= symbol->start))
			abort();
		if (!demangle(symbol->raw_name, NAMES_LONG, &name))
			text_name(&name, symbol->raw_name, 0);
		name.count = 0;
	}
}
