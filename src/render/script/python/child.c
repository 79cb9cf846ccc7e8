#include "render/script/python/child.h"

#include "kernel/calls/signatures.h"
#include "perfdata/features.h"
#include "render/script/python/modules.h"

#include <errno.h>
#include <poll.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum {
	/// The objects of a list this small are gone before Python's collector looks at them.
	LIST_BYTES = 3 << 10,
	FLUSH_BYTES = 64 << 10,
	FEED_BYTES = 1 << 20,
};

/// It takes the working folder off the path before it imports anything.
static const char bootstrap[] =
	"import sys; sys.version_info < (3, 8) and sys.exit('stint: scripts need python3 to be 3.8 or later'); "
	"sys.path[:] = filter(None, sys.path); import pickle; "
	"f = open(int(sys.argv[1]), 'rb'); s = pickle.load(f); n = 'stint_script'; "
	"m = sys.modules[n] = type(sys)(n); exec(compile(s[n], n, 'exec'), vars(m)); m.main(f, s)";

/// As in stint_script.py.
enum child_message_kind {
	TELLS_PARAMETERS,
	ASKS_INSTRUCTION,
	ASKS_LINE,
	ASKS_SOURCE,
	ASKS_SYSCALLS,
};

struct child_message {
	uint32_t kind, binary;
	uint64_t value;
};

static struct stint_error *script_has_ended(void)
{
	return error_new(STINT_ERROR_CLOSED, "the script has ended");
}

static struct stint_error *spawn(struct python_child *child, const struct python_script *script, int feed, int talk)
{
	char numbers[2][16];
	snprintf(numbers[0], sizeof(numbers[0]), "%d", feed);
	snprintf(numbers[1], sizeof(numbers[1]), "%d", talk);
	const char *opening[] = { "python3", "-c", bootstrap, numbers[0], numbers[1], script->path };
	size_t count = 0;
	while (script->arguments[count])
		count++;
	AUTO_FREE char **argv = calloc(COUNT_OF(opening) + count + 1, sizeof(*argv));
	TRY_ALLOC(argv);
	memcpy(mempcpy(argv, opening, sizeof(opening)), script->arguments, count * sizeof(*argv));

	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, feed, feed);
	posix_spawn_file_actions_adddup2(&actions, talk, talk);
	int number = posix_spawnp(&child->pid, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (number)
		return error_cure(error_system(number, "cannot run python3"),
				  "Install Python 3.8 or later, and put it on PATH.");
	return NULL;
}

static void pickle_opening(struct pickler *out, const struct python_script *script)
{
	pickle_begin(out);
	pickle_op(out, PICKLE_DICT);
	pickle_op(out, PICKLE_MARK);
	for (const char *part = python_modules; *part; part += strlen(part) + 1)
		pickle_string(out, part);
	pickle_op(out, PICKLE_SET_ALL);
	pickle_end(out);

	pickle_begin(out);
	pickle_fixed_slots(out);
	pickle_op(out, PICKLE_DICT);
	pickle_op(out, PICKLE_MARK);
	for (const char *const *word = script->settings; *word; word++)
		pickle_string(out, *word);
	pickle_op(out, PICKLE_SET_ALL);
	pickle_end(out);

	pickle_begin(out);
	pickle_bool(out, script->shares_interrupts);
	pickle_end(out);
}

static struct stint_error *open_sockets(int *ours, int *theirs)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system(errno, "cannot make a socket for python3");
	*ours = ends[0];
	*theirs = ends[1];
	return NULL;
}

struct stint_error *python_child_start(struct python_child *child, const struct recording *recording,
				       const struct python_script *script)
{
	AUTO_CLOSE int feed = -1, their_feed = -1, talk = -1, their_talk = -1;
	TRY(open_sockets(&feed, &their_feed));
	TRY(open_sockets(&talk, &their_talk));
	setsockopt(feed, SOL_SOCKET, SO_SNDBUF, &(int){ FEED_BYTES }, sizeof(int));
	TRY(spawn(child, script, their_feed, their_talk));
	child->recording = recording;
	child->feed = feed;
	child->talk = talk;
	feed = talk = -1;
	pickle_opening(&child->calls, script);
	return NULL;
}

static void pickle_syscalls(struct pickler *out, const struct recording *recording)
{
	AUTO_FREE struct syscall_table *table = NULL;
	// A machine whose calls we do not know gets numbers.
	OWNED(stint_error) unknown = syscall_table_new(feature_text(recording, FEATURE_ARCH), &table);
	pickle_op(out, PICKLE_MARK);
	for (size_t i = 0; !unknown && i < COUNT_OF(table->calls); i++)
		pickle_string(out, table->calls[i].name);
	pickle_op(out, PICKLE_TUPLE);
}

static void pickle_source(struct pickler *out, struct place_code *code, const struct place *place, bool with_text)
{
	const struct source_line *line = place_source_line(place);
	SCOPED(text) source = { 0 };
	pickle_op(out, PICKLE_MARK);
	if (line)
		pickle_string(out, line->file);
	else
		pickle_op(out, PICKLE_NONE);
	pickle_unsigned(out, line ? line->number : 0);
	if (with_text && line && text_place_source(&source, code, place, line))
		pickle_string(out, text_string(&source));
	else if (with_text)
		pickle_op(out, PICKLE_NONE);
	pickle_op(out, PICKLE_TUPLE);
	out->out.failed |= source.failed;
}

static struct stint_error *answer(struct python_child *child, const struct child_message *question)
{
	bool has_binary = question->binary && question->binary <= child->binaries.count;
	struct place place = { .binary = has_binary ? child->binaries.items[question->binary - 1].key : NULL,
			       .offset = question->value };
	SCOPED(pickler) out = { 0 };
	pickle_begin(&out);
	if (question->kind == ASKS_SYSCALLS) {
		pickle_syscalls(&out, child->recording);
	} else if (question->kind == ASKS_INSTRUCTION) {
		struct cursor bytes = place_instruction(&child->code, &place);
		if (cursor_left(&bytes))
			pickle_bytes(&out, bytes);
		else
			pickle_op(&out, PICKLE_NONE);
	} else {
		pickle_source(&out, &child->code, &place, question->kind == ASKS_SOURCE);
	}
	pickle_end(&out);
	TRY_ALLOC(!out.out.failed);
	for (size_t done = 0; done < out.out.count;) {
		ssize_t sent =
			TEMP_FAILURE_RETRY(send(child->talk, out.out.items + done, out.out.count - done, MSG_NOSIGNAL));
		if (sent < 0)
			return script_has_ended();
		done += sent;
	}
	return NULL;
}

/// Waits for a message, and answers it if it is a question.
static struct stint_error *hear(struct python_child *child, struct child_message *message)
{
	if (TEMP_FAILURE_RETRY(recv(child->talk, message, sizeof(*message), MSG_WAITALL)) != sizeof(*message))
		return script_has_ended();
	return message->kind == TELLS_PARAMETERS ? NULL : answer(child, message);
}

static void end_list(struct pickler *calls)
{
	if (!calls->start)
		return;
	pickle_op(calls, PICKLE_APPEND_ALL);
	pickle_end(calls);
}

struct stint_error *python_child_flush(struct python_child *child)
{
	struct text *out = &child->calls.out;
	end_list(&child->calls);
	TRY_ALLOC(!out->failed);
	size_t size = out->count;
	out->count = 0;
	for (size_t done = 0; done < size;) {
		struct pollfd ends[] = { { child->feed, POLLOUT }, { child->talk, POLLIN } };
		if (TEMP_FAILURE_RETRY(poll(ends, COUNT_OF(ends), -1)) < 0)
			return error_system(errno, "cannot wait for python3");
		if (ends[1].revents)
			TRY(hear(child, &(struct child_message){ 0 }));
		if (!ends[0].revents)
			continue;
		ssize_t sent = send(child->feed, out->items + done, size - done, MSG_NOSIGNAL | MSG_DONTWAIT);
		if (sent < 0 && errno != EAGAIN)
			return script_has_ended();
		done += MAX(sent, 0);
	}
	return NULL;
}

struct stint_error *python_child_count_parameters(struct python_child *child, const char *handler, int *count)
{
	end_list(&child->calls);
	pickle_begin(&child->calls);
	pickle_string(&child->calls, handler);
	pickle_end(&child->calls);
	TRY(python_child_flush(child));
	struct child_message message;
	do
		TRY(hear(child, &message));
	while (message.kind != TELLS_PARAMETERS);
	*count = (int)message.value - 1;
	return NULL;
}

void python_call_begin(struct python_child *child, const char *handler, struct call_origin origin)
{
	struct pickler *calls = &child->calls;
	if (!calls->start) {
		pickle_begin(calls);
		pickle_op(calls, PICKLE_LIST);
		pickle_op(calls, PICKLE_MARK);
	}
	const struct origin_binary *known = origin.binary ? SET_ADD(&child->binaries, origin.binary) : NULL;
	calls->out.failed |= origin.binary && !known;
	uint64_t common = origin.preempt_count | origin.flags << 8 | origin.lock_depth << 16;
	pickle_name(calls, handler);
	pickle_wide(calls, common << 32 | (known ? known - child->binaries.items + 1 : 0), origin.offset);
	pickle_op(calls, PICKLE_MARK);
}

struct stint_error *python_call_end(struct python_child *child)
{
	struct pickler *calls = &child->calls;
	pickle_op(calls, PICKLE_TUPLE);
	pickle_op(calls, PICKLE_TUPLE_OF_3);
	if (calls->out.count - calls->start < LIST_BYTES)
		return NULL;
	end_list(calls);
	return calls->out.count < FLUSH_BYTES ? NULL : python_child_flush(child);
}

/// It always ends with an error, which is STINT_ERROR_CLOSED if all went well.
static struct stint_error *serve_to_end(struct python_child *child)
{
	shutdown(child->feed, SHUT_WR);
	for (;;)
		TRY(hear(child, &(struct child_message){ 0 }));
}

struct stint_error *python_child_end(struct python_child *child, struct stint_error *error, int *status)
{
	// After an error the last call may be half written.
	error = error ? error : python_child_flush(child);
	struct stint_error *last = serve_to_end(child);
	if (error)
		stint_error_free(last);
	else
		error = last;
	if (stint_error_code(error) == STINT_ERROR_CLOSED)
		stint_error_free(TAKE(error));
	close(child->feed);
	close(child->talk);
	int fate = 0;
	TEMP_FAILURE_RETRY(waitpid(child->pid, &fate, 0));
	pickler_release(&child->calls);
	SET_RELEASE(&child->binaries);
	place_code_release(&child->code);
	if (!error && WIFSIGNALED(fate))
		return error_new(STINT_ERROR_SYSTEM, "python3 was ended by a signal: %s", strsignal(WTERMSIG(fate)));
	*status = WEXITSTATUS(fate);
	return error;
}
