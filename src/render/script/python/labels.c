#include "render/script/python/labels.h"

#include "perfdata/trace/steps.h"

static bool reads_field(const struct print_term *term, const struct trace_field *field)
{
	if (!term)
		return false;
	if (term->kind == TERM_FIELD)
		return term->field.offset == field->offset;
	return reads_field(term->operands[0], field) || reads_field(term->operands[1], field);
}

static const struct print_term *find_labels(const struct print_term *term, const struct trace_field *field)
{
	if (!term)
		return NULL;
	if (term->kind == TERM_FLAGS || term->kind == TERM_SYMBOL)
		return reads_field(term->operands[0], field) ? term : NULL;
	const struct print_term *found = NULL;
	for (size_t i = 0; !found && i < COUNT_OF(term->operands); i++)
		found = find_labels(term->operands[i], field);
	return found;
}

const struct print_term *labels_of_field(const struct trace_format *format, const struct trace_field *field)
{
	const struct print_term *found = NULL;
	for (size_t i = 0; !found && trace_field_is_number(field) && i < format->steps.count; i++)
		found = find_labels(format->steps.items[i].value, field);
	return found;
}
