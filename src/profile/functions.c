#include "profile/functions.h"

#include "binary/demangle.h"

/// Functions of equal weight keep the order of their names.
static int compare_functions(const void *first, const void *second, void *unused)
{
	const struct sampled_function *a = first, *b = second;
	int order = COMPARE(a->table, b->table);
	order = order ? order : COMPARE(b->sum.period, a->sum.period);
	return order ? order : COMPARE(a->places, b->places);
}

struct stint_error *sampled_functions_build(const struct profile *profile, const struct recording *recording,
					    const struct filter *filter, enum grouping grouping,
					    struct sampled_functions *functions)
{
	functions->request =
		(struct rows_request){ { { &symbol_offset_key }, 1 }, .grouping = grouping, .filter = filter };
	TRY(rows_build(profile, recording, &functions->request, &functions->rows));
	FOR_EACH(row, &functions->rows.all) {
		const struct frame *frame = row->subject.frame;
		const struct row_table *table = &functions->rows.tables.items[row->table];
		if (!frame->symbol)
			continue;
		if (!functions->count || VECTOR_LAST(functions)->symbol != frame->symbol ||
		    VECTOR_LAST(functions)->table != table)
			TRY_ALLOC(VECTOR_PUSH(
				functions, (struct sampled_function){ frame->key.binary, frame->symbol, table, row }));
		struct sampled_function *function = VECTOR_LAST(functions);
		function->place_count++;
		sum_add(&function->sum, row->measures[table->main_member].self);
	}
	VECTOR_SORT(functions, compare_functions, NULL);
	return NULL;
}

void sampled_functions_release(struct sampled_functions *functions)
{
	VECTOR_RELEASE(functions);
	rows_release(&functions->rows);
}

const struct sampled_function *sampled_function_of(const struct sampled_functions *functions, const struct frame *frame,
						   uint32_t event)
{
	const struct symbol *symbol =
		frame->key.inlined ? binary_symbol_at(frame->key.binary, frame->key.offset) : frame->symbol;
	FOR_EACH(function, functions)
		if (function->symbol == symbol && event - function->table->first_event < function->table->event_count)
			return function;
	return NULL;
}

static void text_name_in_style(struct text *out, const struct symbol *symbol, enum name_style style)
{
	SCOPED(text) name = { 0 };
	text_put(out, demangle(symbol->raw_name, style, &name) ? text_string(&name) : symbol->raw_name);
}

void text_full_name(struct text *out, const struct sampled_function *function)
{
	text_name_in_style(out, function->symbol, NAMES_LONG);
}

/// Whether TYPED is the end of NAME from the start of one of its parts, but for a suffix such as .cold or @@GLIBC.
static bool ends_name(const char *name, const char *typed)
{
	for (const char *at = name; *typed && (at = strstr(at, typed)); at++) {
		const char *rest = at + strlen(typed);
		bool clone = *rest == '.' && (strpbrk(rest, "0123456789") || !strcmp(rest, ".cold"));
		if ((at == name || strchr(":./ ", at[-1])) &&
		    (!*rest || clone || (*rest == '@' && strcmp(rest, "@plt"))))
			return true;
	}
	return false;
}

static void drop_template_arguments(struct text *name)
{
	size_t kept = 0, depth = 0;
	for (size_t i = 0; i < name->count; i++) {
		depth += name->items[i] == '<';
		if (!depth)
			name->items[kept++] = name->items[i];
		depth -= depth && name->items[i] == '>';
	}
	name->count = kept;
}

enum name_fit sampled_function_fit(const struct sampled_function *function, const char *typed)
{
	SCOPED(text) brief = { 0 };
	SCOPED(text) full = { 0 };
	text_name_in_style(&brief, function->symbol, NAMES_SHORT);
	text_full_name(&full, function);
	if (!strcmp(typed, function->symbol->raw_name) || !strcmp(typed, text_string(&brief)) ||
	    !strcmp(typed, text_string(&full)))
		return FIT_FULL;
	if (ends_name(text_string(&brief), typed) || ends_name(text_string(&full), typed))
		return FIT_SHORT;
	drop_template_arguments(&brief);
	return ends_name(text_string(&brief), typed) ? FIT_SHORT : FIT_NONE;
}
