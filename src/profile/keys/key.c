#include "profile/rows/rows.h"

struct key_value trait_value(const struct column *key, const struct subject *subject)
{
	struct trait trait = key_trait(key, subject->context);
	return (struct key_value){ trait.number, (uintptr_t)trait.bytes };
}

static const char *value_text(const struct column *key, const struct subject *subject)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	return (const char *)key_value(key, subject).name;
}

int compare_texts(const char *a, const char *b)
{
	return a == b ? 0 : a && b ? strcmp(a, b) : a ? -1 : 1;
}

int compare_value_texts(const struct column *key, const struct subject *a, const struct subject *b)
{
	return compare_texts(value_text(key, a), value_text(key, b));
}

void format_value(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	const char *text = value_text(key, &row->subject);
	if (text)
		text_name(out, text, 0);
	else
		text_decimal(out, key_value(key, &row->subject).number, 0, ' ');
}

void format_text(struct text *out, const struct column *key, const struct row *row, struct cell_style style)
{
	const char *text = value_text(key, &row->subject);
	text_name(out, text ? text : "N/A", 0);
}
