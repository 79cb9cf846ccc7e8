// `diff --json`. docs/comparing.md describes the members.
#include "render/report/diff_printer.h"

#include <inttypes.h>

static void begin(struct text *out, const struct comparison *comparison, const struct diff_style *style)
{
	text_put(out, "{\"recordings\":[");
	for (size_t i = 0; i < comparison->profile_count; i++) {
		text_put(out, i ? "," : "");
		text_json_string(out, style->paths[i]);
	}
	text_put(out, "],\"gate\":");
	if (style->verdict) {
		text_format(out, "{\"verdict\":\"%s\",\"reason\":", style->verdict);
		text_json_string(out, style->reason);
	}
	text_put(out, style->verdict ? "},\"events\":[" : "null,\"events\":[");
}

static void text_figures(struct text *out, const struct diff_printer *printer, const struct change_method *method,
			 const struct sum *sums)
{
	const struct compared_table *table = printer->table;
	for (size_t i = 0; i < printer->comparison->profile_count; i++) {
		text_format(out, "%c{\"samples\":%" PRIu64 ",\"period\":%" PRIu64 ",\"share\":%.4f", i ? ',' : '[',
			    sums[i].samples, sums[i].period, change_share(method, table, sums, i));
		if (i && method->kind == CHANGE_RATIO && !sums[0].period)
			text_put(out, ",\"change\":null");
		else if (i)
			text_format(out, ",\"change\":%.*f", method->kind <= CHANGE_RATIO ? 6 : 0,
				    change_value(method, table, sums, i));
		if (i)
			text_format(out, ",\"marked\":%s", change_is_real(method, table, sums, i) ? "true" : "false");
		text_char(out, '}');
	}
	text_char(out, ']');
}

static void text_row(struct text *out, struct diff_printer *printer, const struct compared_row *row)
{
	const struct columns *keys = &printer->comparison->keys;
	text_put(out, "\n{\"keys\":");
	for (size_t i = 0; i < keys->count; i++) {
		char mode;
		text_char(out, i ? ',' : '{');
		text_json_string(out, keys->items[i]->name);
		text_char(out, ':');
		text_json_string(out, bare_cell(printer, row, i, &mode));
		if (mode) {
			text_put(out, ",\"mode\":");
			text_json_string(out, (char[]){ mode, '\0' });
		}
	}
	text_put(out, "},\"figures\":");
	text_figures(out, printer, &printer->style->method, row->sums);
	text_char(out, '}');
}

static struct stint_error *write_table(struct diff_printer *printer, struct text *out, int fd)
{
	const struct compared_table *table = printer->table;
	text_put(out, table == printer->comparison->tables.items ? "\n{\"event\":" : ",\n{\"event\":");
	text_json_string(out, table->event);
	text_format(out, ",\"unit\":%s,\"totals\":",
		    table->is_time    ? "\"ns\""
		    : table->is_bytes ? "\"bytes\""
				      : "null");
	text_figures(out, printer, &(struct change_method){ CHANGE_TIME, .relative = printer->style->method.relative },
		     table->shown);
	text_put(out, ",\"rows\":[");
	const char *comma = "";
	FOR_EACH(ranked, &printer->ranking) {
		if (!is_shown_row(printer, ranked->row))
			continue;
		text_put(out, comma);
		comma = ",";
		text_row(out, printer, ranked->row);
		if (out->count >= DIFF_FLUSH_SIZE)
			TRY(text_flush(out, fd));
	}
	text_put(out, "]}");
	return NULL;
}

const struct diff_form diff_json_form = { begin, write_table, "]}\n" };
