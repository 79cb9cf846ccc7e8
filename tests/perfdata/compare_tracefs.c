// Compares our text with libtraceevent's for every format of a tracefs instance: on made-up payloads, and on those in
// its buffers. Prints a line for each format: its name, and how many of each it compared, or why none.
#include "base/file.h"
#include "base/set.h"
#include "trace_reference.h"

#include <fcntl.h>
#include <glob.h>
#include <kbuffer.h>
#include <stdio.h>

enum {
	MADE_UP_PAYLOADS = 12,
	MOST_FIRED = 100,
	MOST_FILE_BYTES = 16 << 20
};

/// Payloads by their format's id, each after its size.
struct fired {
	uint64_t key;
	size_t count;
	struct text payloads;
};

static SET(struct fired) fired;

static glob_t files_like(const char *folder, const char *pattern)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%s", folder, pattern);
	glob_t found;
	assert_int_equal(glob(path, 0, NULL, &found), 0);
	return found;
}

static void read_buffer(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK);
	struct kbuffer *buffer = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
	AUTO_FREE void *page = malloc(getpagesize());
	while (read(fd, page, getpagesize()) > 0 && !kbuffer_load_subbuffer(buffer, page))
		for (void *data = kbuffer_read_event(buffer, NULL); data; data = kbuffer_next_event(buffer, NULL)) {
			struct fired *event = SET_ADD(&fired, (uint64_t)load_u16(data));
			uint32_t size = kbuffer_event_size(buffer);
			if (event->count++ >= MOST_FIRED)
				continue;
			text_bytes(&event->payloads, &size, sizeof(size));
			text_bytes(&event->payloads, data, size);
		}
	kbuffer_free(buffer);
}

/// Takes the conversions that libtraceevent 1.7 gets wrong out of a format, so that the rest of it can be compared.
/// trace_text.c has their answers.
static void spare_the_library(struct text *format)
{
	static const char *const swaps[][2] = {
		{ "%c", "%d" },
		{ "%.*s", "%d%s" },
		{ "%*pbl", "%d %p" },
		{ "[%*phD]\", REC->adapter_nr, REC->addr", "[%d %p]\", REC->adapter_nr, REC->addr" },
	};
	for (size_t i = 0; i < COUNT_OF(swaps); i++)
		for (char *at = (char *)text_string(format); (at = strstr(at, swaps[i][0]));)
			memcpy(at, swaps[i][1], strlen(swaps[i][1]));
}

static const char *reason_to_skip(struct compared *both, const char *format)
{
	bool failed = both->event->flags & TEP_EVENT_FL_FAILED;
	if (both->event->flags & TEP_EVENT_FL_ISBPRINT)
		return "only ftrace records it";
	if (failed && (strstr(format, "sizeof(u64)") || strchr(strstr(format, "print fmt:"), '\t')))
		return "the library cannot parse it as it is";
	if (!failed && strstr(format, "__print_array("))
		return "the library does not print arrays as the kernel does";
	for (const struct tep_format_field *field = both->event->format.fields; failed && field; field = field->next)
		if (!(field->flags & TEP_FIELD_IS_ARRAY) && field->size > 8)
			return "the library prints 0 for a struct";
	return NULL;
}

static bool agree(struct compared *both)
{
	keep_short_fields_positive(both);
	if (!strcmp(our_text(both), their_text(both)))
		return true;
	fprintf(stderr, "%s\n  ours:   %s\n  theirs: %s\n", both->format->name, both->ours.items, both->theirs.items);
	return false;
}

static bool compare_payloads(struct compared *both, const char *format)
{
	// The library trusts lengths, and divides by zero.
	enum numbers numbers = strstr(format, "/ REC->") ? NO_ZEROS
			       : strstr(format, "__print_hex") || strstr(format, "%*") || strstr(format, "%0*")
				       ? SMALL_NUMBERS
				       : ANY_NUMBERS;
	uint64_t seed = 1;
	for (size_t i = 0; i < MADE_UP_PAYLOADS; i++) {
		make_up_payload(both, &seed, numbers);
		if (!agree(both))
			return false;
	}
	const struct fired *event = SET_FIND(&fired, both->format->id);
	struct cursor rest = cursor_over(event ? event->payloads.items : NULL, event ? event->payloads.count : 0);
	size_t count = 0;
	for (; cursor_left(&rest); count++) {
		both->size = cursor_u32(&rest);
		memcpy(both->payload, cursor_take(&rest, both->size, 1), both->size);
		both->payload[both->size] = 0;
		if (!agree(both))
			return false;
	}
	printf("%d made up, %zu fired\n", MADE_UP_PAYLOADS, count);
	return true;
}

static bool compare_format(char *path, const char *strings)
{
	SCOPED(text) format = { 0 };
	assert_ok(file_read_all(path, MOST_FILE_BYTES, &format));
	spare_the_library(&format);
	*strrchr(path, '/') = '\0';
	*strrchr(path, '/') = '\0';
	SCOPED(compared) both;
	const struct format_file file = { basename(path), cursor_over(format.items, format.count) };
	compared_open(&both, &file, strings, false);
	compared_open_library(&both, &file, strings);
	printf("%s:%s ", both.format->system, both.format->name);
	const char *reason = reason_to_skip(&both, format.items);
	if (reason)
		printf("skipped: %s\n", reason);
	return reason || compare_payloads(&both, format.items);
}

/// usage: compare-tracefs INSTANCE PRINTK_FORMATS
int main(int count, char **arguments)
{
	assert_int_equal(count, 3);
	glob_t buffers = files_like(arguments[1], "per_cpu/*/trace_pipe_raw");
	for (size_t i = 0; i < buffers.gl_pathc; i++)
		read_buffer(buffers.gl_pathv[i]);
	globfree(&buffers);
	SCOPED(text) strings = { 0 };
	assert_ok(file_read_all(arguments[2], MOST_FILE_BYTES, &strings));
	glob_t formats = files_like(arguments[1], "events/*/*/format");
	bool all_agree = true;
	for (size_t i = 0; i < formats.gl_pathc; i++)
		all_agree &= compare_format(formats.gl_pathv[i], text_string(&strings));
	globfree(&formats);
	return !all_agree;
}
