#include "render/script/access_lines.h"

#include "base/cell.h"
#include "base/numbers.h"

enum {
	FLUSH_BYTES = 64 << 10
};

static void text_word(struct text *out, uint64_t word, unsigned digits, const char *separator)
{
	text_put(out, "0x");
	text_hex(out, word, digits, '0');
	text_put(out, separator);
}

static void text_access(struct text *out, const struct sample *sample, const struct sample_extras *extras,
			const struct access_line_style *style)
{
	const char *separator = style->separator ?: " ";
	text_format(out, "%d%s%d%s", sample->pid, separator, sample->tid, separator);
	text_word(out, sample->ip, 0, separator);
	text_word(out, extras->address, 0, separator);
	if (style->physical_addresses)
		text_word(out, extras->physical_address, 16, separator);
	if (style->page_sizes) {
		text_page_size(out, extras->data_page_size);
		text_put(out, separator);
	}
	text_decimal(out, extras->weight, 0, ' ');
	text_put(out, separator);
	text_word(out, extras->data_source, 0, separator);
}

struct stint_error *write_access_lines(struct stream *stream, const struct filter *filter,
				       const struct access_line_style *style, int fd)
{
	SCOPED(text) out = { 0 };
	text_format(&out, "# PID, TID, IP, ADDR, %s%sLOCAL WEIGHT, DSRC, SYMBOL\n",
		    style->physical_addresses ? "PHYS ADDR, " : "", style->page_sizes ? "DATA PAGE SIZE, " : "");
	SCOPED(walk) walk = { 0 };
	walk_begin(&walk, stream, &(struct walk_options){ .needs.time_order = true, .filter = filter });
	for (;;) {
		const struct observation *seen;
		TRY(walk_next(&walk, &seen));
		if (!seen)
			return text_flush(&out, fd);
		struct sample_extras extras;
		if (!walker_extras(walk.slice.walker, seen, &extras))
			continue;
		struct place place = window_place(walk.window, seen, seen->sample.mode, seen->sample.ip);
		const struct symbol *symbol = place_symbol(&place);
		TRY(walker_count_name(walk.slice.walker, seen, place.binary, symbol));
		text_access(&out, &seen->sample, &extras, style);
		size_t start = out.count;
		text_name(&out, place.binary ? binary_identity(place.binary)->path : "???", 0);
		text_char(&out, ':');
		text_name(&out, symbol ? binary_symbol_name(place.binary, symbol) : "???", 0);
		cell_seal(&out, start, style->separator);
		text_char(&out, '\n');
		if (out.count >= FLUSH_BYTES)
			TRY(text_flush(&out, fd));
	}
}
