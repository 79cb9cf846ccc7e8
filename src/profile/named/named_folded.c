#include "profile/named/named_folded.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>

enum {
	READ_SIZE = 1 << 20,
	MOST_LINE_MIB = 16,
	/// Each costs a pass over the functions.
	MOST_DOUBTS_TRIED = 100,
};

#define LINE_FORM "A line is a stack with semicolons between its functions, a space and a whole number: main;parse 125"

struct doubt {
	size_t line_number;
	uint32_t leaf;
};

struct folded_reader {
	struct named_profile *named;
	uint32_t event, thread;
	uint64_t total;
	size_t line_number;
	/// The lines that have a number before their weight, which may be a second count or the end of a name.
	VECTOR(struct doubt) doubts;
	VECTOR(uint32_t) chain;
	/// What was read and does not yet end in a line.
	struct text unread;
};

static void folded_reader_release(struct folded_reader *reader)
{
	VECTOR_RELEASE(&reader->doubts);
	VECTOR_RELEASE(&reader->chain);
	text_release(&reader->unread);
}

/// Takes off the tag that stackcollapse-perf.pl and others give some kinds of frame.
static struct function_key parse_frame(char *name)
{
	struct function_key key = { *name ? name : UNKNOWN_NAME };
	key.kind = ends_with(name, "_[k]")   ? FUNCTION_KERNEL
		   : ends_with(name, "_[j]") ? FUNCTION_GENERATED
					     : FUNCTION_USER;
	key.inlined = ends_with(name, "_[i]");
	if (key.kind != FUNCTION_USER || key.inlined)
		name[strlen(name) - strlen("_[k]")] = '\0';
	return key;
}

/// Whether a number stands between the stack and the weight. A tab after a space says that it is part of a name.
static bool has_two_counts(const char *line, const char *weight)
{
	const char *end = weight, *count;
	while (end > line && isblank((unsigned char)end[-1]))
		end--;
	for (count = end; count > line && strchr("0123456789.+-", count[-1]);)
		count--;
	return count < end && count > line && isdigit((unsigned char)end[-1]) &&
	       (count[-1] == '\t' || (count[-1] == ' ' && *end == ' '));
}

static struct stint_error *read_line(struct folded_reader *reader, char *line)
{
	line = trim(line + byte_order_mark_length(line, strlen(line)));
	if (!*line || !strcmp(line, "#") || starts_with(line, "# "))
		return NULL;
	char *number = line + strlen(line);
	while (number > line && number[-1] != ' ' && number[-1] != '\t')
		number--;
	uint64_t period;
	if (number == line || !string_to_u64(number, &period))
		return error_cure(error_new(STINT_ERROR_USAGE,
					    "line %zu does not end in a weight after a stack, but in '%.40s'",
					    reader->line_number, number),
				  LINE_FORM);
	if (__builtin_add_overflow(reader->total, period, &reader->total))
		return error_cure(
			error_new(STINT_ERROR_USAGE, "the weights pass 64 bits at line %zu", reader->line_number),
			"Give them in a larger unit.");
	bool is_doubtful = has_two_counts(line, number);
	number[-1] = '\0';
	reader->chain.count = 0;
	while (line) {
		uint32_t function = named_add_function(reader->named, parse_frame(trim(strsep(&line, ";"))));
		TRY_ALLOC(function != NO_INDEX && VECTOR_PUSH(&reader->chain, function));
	}
	if (is_doubtful)
		TRY_ALLOC(VECTOR_PUSH(&reader->doubts,
				      (struct doubt){ reader->line_number, *VECTOR_LAST(&reader->chain) }));
	struct weight weight = { named_add_stack(reader->named, reader->chain.items, reader->chain.count),
				 reader->event, reader->thread, .sum.period = period };
	TRY_ALLOC(weight.stack != NO_INDEX && VECTOR_PUSH(&reader->named->weights, weight));
	return NULL;
}

/// A line ends in LF, CRLF or CR. Unless the file has ENDED, the last one may go on.
static struct stint_error *read_lines(struct folded_reader *reader, bool ended)
{
	struct text *unread = &reader->unread;
	char *line = (char *)text_string(unread), *end = line + unread->count;
	if (strlen(line) != unread->count)
		return error_cure(error_new(STINT_ERROR_USAGE, "this is not plain text"),
				  "Save folded stacks as UTF-8, not compressed. A recording is read with -i.");
	while (line < end) {
		char *last = line + strcspn(line, "\r\n");
		if (!ended && last + 1 >= end)
			break;
		char *next = MIN(last + 1 + starts_with(last, "\r\n"), end);
		*last = '\0';
		reader->line_number++;
		TRY(read_line(reader, line));
		line = next;
	}
	unread->count = end - line;
	memmove(unread->items, line, unread->count);
	if (unread->count > (size_t)MOST_LINE_MIB << 20)
		return error_cure(error_new(STINT_ERROR_USAGE, "line %zu is longer than %d MiB",
					    reader->line_number + 1, MOST_LINE_MIB),
				  LINE_FORM);
	return NULL;
}

/// Whether the name without its number is that of a function too.
static bool has_bare_namesake(const struct named_profile *named, const char *name)
{
	size_t length = strlen(name);
	while (length && !isblank((unsigned char)name[length - 1]))
		length--;
	while (length && isblank((unsigned char)name[length - 1]))
		length--;
	FOR_EACH(function, &named->functions)
		if (!strncmp(function->key.name, name, length) && !function->key.name[length])
			return true;
	return false;
}

/// Here and there a name ends in a number, but not on most lines, and not beside the same name without one.
static struct stint_error *judge_doubts(const struct folded_reader *reader, size_t lines, const struct notes *notes)
{
	const struct named_profile *named = reader->named;
	for (size_t i = 0; i < MIN(reader->doubts.count, MOST_DOUBTS_TRIED); i++) {
		const struct doubt *doubt = &reader->doubts.items[i];
		if (reader->doubts.count > lines / 2 ||
		    has_bare_namesake(named, named->functions.items[doubt->leaf].key.name))
			return error_cure(
				error_new(STINT_ERROR_USAGE,
					  "line %zu ends in two counts, as difffolded.pl writes them",
					  doubt->line_number),
				"Put each count in a file of its own, and compare those with --baseline. If the first "
				"number is part of a name, put a tab before the weight.");
	}
	if (reader->doubts.count)
		note(notes, NOTE_WARNING,
		     "line %zu ends in two numbers, and '%.60s' is read as a name. A tab before the weight confirms "
		     "that.",
		     reader->doubts.items->line_number, named->functions.items[reader->doubts.items->leaf].key.name);
	return NULL;
}

static struct stint_error *read_stacks(struct named_profile *named, int fd, const struct notes *notes)
{
	SCOPED(folded_reader) reader = { named, named_add_event(named, (struct named_event){ 0 }),
					 named_add_thread(named, (struct thread_key){ 0 }) };
	TRY_ALLOC(reader.event != NO_INDEX && reader.thread != NO_INDEX);
	named->source_count++;
	size_t earlier = named->weights.count;
	for (ssize_t got = -1; got;) {
		char *room = text_room(&reader.unread, READ_SIZE);
		TRY_ALLOC(room);
		got = TEMP_FAILURE_RETRY(read(fd, room, READ_SIZE));
		if (got < 0)
			return error_system(errno, "cannot read it");
		reader.unread.count += got;
		TRY(read_lines(&reader, !got));
	}
	if (named->weights.count == earlier)
		return error_cure(error_new(STINT_ERROR_USAGE, "it holds no stacks"), LINE_FORM);
	return judge_doubts(&reader, named->weights.count - earlier, notes);
}

struct stint_error *named_add_folded(struct named_profile *named, const char *path, const struct notes *notes)
{
	if (!strcmp(path, "-"))
		return error_within(read_stacks(named, STDIN_FILENO, notes), "standard input");
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? error_system(errno, "cannot open %s", path)
		      : error_within(read_stacks(named, fd, notes), "%s", path);
}
