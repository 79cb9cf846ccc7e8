#include "base/notes.h"

#include "base/text.h"

void note(const struct notes *notes, enum note_level level, const char *format, ...)
{
	if (!notes || !notes->tell)
		return;
	SCOPED(text) message = { 0 };
	va_list arguments;
	va_start(arguments, format);
	text_vformat(&message, format, arguments);
	va_end(arguments);
	notes->tell(notes->context, level, text_string(&message));
}

void note_progress(const struct notes *notes, const char *task, uint64_t done, uint64_t total)
{
	if (notes && notes->progress)
		notes->progress(notes->context, task, done, total);
}
