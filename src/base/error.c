#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct stint_error {
	enum stint_error_code code;
	char *message;
	char *cure;
	char *source;
	size_t column;
};

// The one error that needs no memory. It is never written to or freed.
static const struct stint_error no_memory = { STINT_ERROR_NO_MEMORY, "out of memory" };

#define FORMATTED(format)                                        \
	({                                                       \
		char *result_;                                   \
		va_list arguments_;                              \
		va_start(arguments_, format);                    \
		if (vasprintf(&result_, format, arguments_) < 0) \
			result_ = NULL;                          \
		va_end(arguments_);                              \
		result_;                                         \
	})

struct stint_error *error_no_memory(void)
{
	return (struct stint_error *)&no_memory;
}

struct stint_error *error_new(enum stint_error_code code, const char *format, ...)
{
	AUTO_FREE char *message = FORMATTED(format);
	TRY_ALLOC(message);
	struct stint_error *error = malloc(sizeof(*error));
	TRY_ALLOC(error);
	*error = (struct stint_error){ code, TAKE(message) };
	return error;
}

static enum stint_error_code code_of_errno(int number)
{
	switch (number) {
	case ENOMEM:
		return STINT_ERROR_NO_MEMORY;
	case ENOENT:
	case ESRCH:
		return STINT_ERROR_NOT_FOUND;
	case EACCES:
	case EPERM:
		return STINT_ERROR_DENIED;
	case ENOSYS:
	case EOPNOTSUPP:
		return STINT_ERROR_UNSUPPORTED;
	case EPIPE:
		return STINT_ERROR_CLOSED;
	default:
		return STINT_ERROR_SYSTEM;
	}
}

struct stint_error *error_system(int number, const char *format, ...)
{
	AUTO_FREE char *message = FORMATTED(format);
	TRY_ALLOC(message);
	char meaning[128];
	return error_new(code_of_errno(number), "%s: %s", message, strerror_r(number, meaning, sizeof(meaning)));
}

struct stint_error *error_cure(struct stint_error *error, const char *format, ...)
{
	if (error != &no_memory) {
		char *cure = FORMATTED(format);
		free(error->cure);
		error->cure = cure;
	}
	return error;
}

struct stint_error *error_copy(const struct stint_error *error)
{
	struct stint_error *copy = error_new(error->code, "%s", error->message);
	return error->cure ? error_cure(copy, "%s", error->cure) : copy;
}

struct stint_error *error_within(struct stint_error *error, const char *format, ...)
{
	if (!error || error == &no_memory)
		return error;
	AUTO_FREE char *context = FORMATTED(format);
	char *message;
	if (context && asprintf(&message, "%s: %s", context, error->message) >= 0) {
		free(error->message);
		error->message = message;
	}
	return error;
}

struct stint_error *error_point_at(struct stint_error *error, const char *source, size_t column)
{
	if (error != &no_memory && !error->source) {
		error->source = strdup(source);
		error->column = MIN(column, strlen(source));
	}
	return error;
}

const char *error_source(const struct stint_error *error, size_t *column)
{
	*column = error->column;
	return error->source;
}

enum stint_error_code stint_error_code(const struct stint_error *error)
{
	return error->code;
}

const char *stint_error_message(const struct stint_error *error)
{
	return error->message;
}

const char *stint_error_cure(const struct stint_error *error)
{
	return error->cure;
}

void stint_error_free(struct stint_error *error)
{
	if (!error || error == &no_memory)
		return;
	free(error->message);
	free(error->cure);
	free(error->source);
	free(error);
}
