#include "analysis/table.h"

#include "base/text.h"

void table_say(struct table_sink *sink, const char *format, ...)
{
	if (!sink->text)
		return;
	va_list arguments;
	va_start(arguments, format);
	text_vformat(sink->text, format, arguments);
	va_end(arguments);
}

void table_rule(struct table_sink *sink, unsigned indent, unsigned length)
{
	if (!sink->text)
		return;
	text_repeat(sink->text, ' ', indent);
	text_repeat(sink->text, '-', length);
	text_char(sink->text, '\n');
}
