#include "profile/overview/paths.h"

#include "binary/lock_words.h"
#include "machine/timeline.h"
#include "profile/compare/stems.h"
#include "profile/frame_kinds.h"

enum {
	/// A lock that is taken further out than this is held, not waited for.
	MOST_FRAMES_TO_LOCK = 8
};

struct told_frame {
	/// NULL until the frame is first met.
	const char *name;
	struct binary *binary;
	bool is_named, is_plumbing, is_main;
	/// The library's template that runs a closure, whose body may be inlined into it.
	bool is_invoker;
	enum call_style style;
	/// A condition or a semaphore, of which queues are made too, whatever their callers are called.
	bool is_condition;
	/// The JVM makes its sleeps and locks of conditions, so these names overrule those.
	bool is_decisive;
};

static bool starts_with_any(const char *name, const char *const *prefixes)
{
	while (*prefixes && !starts_with(name, *prefixes))
		prefixes++;
	return *prefixes;
}

static bool is_plumbing(const struct frame *frame, const char *name)
{
	if (is_in_c_library(frame) ||
	    starts_with_any(binary_short_name(frame->key.binary),
			    WORDS("ld-linux", "libstdc++", "libc++", "libgcc_s", "libstd-", "[vdso]", "libjvm.",
				  "libjli.", "libjava.", "libnio.", "[JVM]")))
		return true;
	// In a map, a method of Java's follows its type, and is followed by those of its parameters.
	const char *method = is_generated(frame) ? memrchr(name, ' ', strcspn(name, "(")) : NULL;
	if (starts_with_any(method ? method + 1 : name,
			    WORDS("java.util.concurrent.", "java.lang.Thread", "java.lang.VirtualThread",
				  "java.lang.Object.wait", "java.lang.ref.", "java.lang.invoke.", "jdk.internal.",
				  "sun.nio.ch.")))
		return true;
	// A template's name may follow its type, and a trait's method is <TYPE as TRAIT>::NAME.
	return starts_with_any(name + (*name == '<') + (starts_with(name, "void ") ? strlen("void ") : 0),
			       WORDS("__", "_start", "std::", "core::", "alloc::", "tokio::runtime::", "runtime.",
				     "runtime/", "internal/", "syscall.", "sync.", "Interpreter", "StubRoutines",
				     "Builtins_", "operator new"));
}

static bool is_invoker(const char *name)
{
	return strstr(name, "::_M_run") || strstr(name, "::_M_invoke") || strstr(name, "::__thread_proxy") ||
	       strstr(name, "__rust_begin_short_backtrace") || strstr(name, "::call_once");
}

static void judge_call(struct told_frame *told, const char *name)
{
	told->is_condition = speaks_of_condition(name) || speaks_of_semaphore(name);
	told->is_decisive = strstr(name, "JVM_Sleep") || strstr(name, "ObjectMonitor::enter") ||
			    strstr(name, "Lock.lock(") || ends_with(name, "Lock.lock");
	if (speaks_of_lock(name))
		told->style = CALL_OF_LOCK;
	else if (has_any_word(name, WORDS("sleep", "usleep", "nanosleep")))
		told->style = CALL_OF_SLEEP;
	else if (told->is_condition ||
		 has_any_word(name, WORDS("epoll", "poll", "ppoll", "select", "pselect", "accept", "pause", "sigwait",
					  "sigtimedwait", "sigwaitinfo", "sigsuspend", "wait4", "waitpid", "waitid",
					  "futex", "syscall")))
		told->style = CALL_OF_LOOP;
}

/// Without a symbol's version, a compiler's suffix, or the C library's prefixes.
static void text_plain_name(struct text *out, const struct frame *frame)
{
	const char *file = frame->key.binary ? binary_short_name(frame->key.binary) : UNKNOWN_NAME;
	if (!frame->symbol) {
		file = starts_with(file, "[JIT]") ? "[JIT]" : file;
		text_format(out, *file == '[' ? "%s" : "[%s]", file);
		return;
	}
	SCOPED(text) stem = { 0 };
	text_stem(&stem, frame);
	const char *name = text_string(&stem), *version = strchr(name, '@');
	if (is_in_c_library(frame)) {
		for (const char *const *prefix = WORDS("__GI_", "__libc_"); *prefix; prefix++)
			name += starts_with(name, *prefix) ? strlen(*prefix) : 0;
		name += strspn(name, "_");
	}
	bool has_version = version && strcmp(version, "@plt") != 0 && !is_generated(frame);
	size_t length = has_version ? (size_t)(version - name) : strlen(name);
	// pthread_mutex_unlock() jumps to this one, and so leaves no frame of its own.
	text_bytes(out, name, length - (ends_with(name, "_unlock_usercnt") ? strlen("_usercnt") : 0));
	out->failed |= stem.failed;
}

/// A long name loses its templates' arguments and its trait, and then its start, since the end tells most.
static const char *shorten(struct path_teller *teller, const char *name)
{
	if (strlen(name) <= teller->name_room)
		return strings_intern(teller->names, name, strlen(name));
	SCOPED(text) bare = { 0 };
	size_t nesting = 0;
	for (const char *at = name + (*name == '<'); *at; at++) {
		bool opens = (*at == '<' || (!nesting && starts_with(at, " as "))) && strchr(at, '>');
		if (!nesting && !opens && (*at != '>' || *name != '<'))
			text_char(&bare, *at);
		nesting += opens - (nesting && *at == '>');
	}
	const char *rest = text_string(&bare);
	SCOPED(text) shown = { 0 };
	if (bare.count > teller->name_room) {
		text_put(&shown, ELLIPSIS);
		for (rest += bare.count - teller->name_room + strlen(ELLIPSIS); (*rest & 0xc0) == 0x80;)
			rest++;
		rest = strstr(rest, "::") ?: rest;
	}
	text_put(&shown, rest);
	return bare.failed || shown.failed ? NULL : strings_intern(teller->names, text_string(&shown), shown.count);
}

/// The class and the method.
static const char *without_package(const char *name)
{
	const char *method = strrchr(name, '.'), *class = method ? memrchr(name, '.', method - name) : NULL;
	return class ? class + 1 : name;
}

/// NULL if there is no memory.
static const struct told_frame *tell_frame(struct path_teller *teller, uint32_t index)
{
	if (!teller->frames && !(teller->frames = calloc(teller->profile->frames.count, sizeof(*teller->frames))))
		return NULL;
	struct told_frame *told = &teller->frames[index];
	if (told->name)
		return told;
	const struct frame *frame = &teller->profile->frames.items[index];
	teller->buffer.count = 0;
	text_plain_name(&teller->buffer, frame);
	const char *name = text_string(&teller->buffer);
	told->binary = frame->key.binary;
	told->is_named = frame->symbol;
	if (is_user_code(frame)) {
		told->is_plumbing = is_plumbing(frame, name);
		told->is_invoker = is_invoker(name);
		told->is_main = !strcmp(name, "main") || ends_with(name, "::main");
		teller->saw_go |= !strcmp(name, "runtime.mcall") || starts_with(name, "runtime.mstart");
	}
	if (frame->symbol)
		judge_call(told, name);
	if (told->binary && ends_with(binary_short_name(told->binary), ".java") && strlen(name) > teller->name_room)
		name = without_package(name);
	told->name = teller->buffer.failed ? NULL : shorten(teller, name);
	return told->name ? told : NULL;
}

/// The user's frames from FIRST up to END of a pile's chain, and no further out than `main`.
static struct stint_error *list_frames(struct path_teller *teller, const struct pile *pile, size_t first, size_t end,
				       struct told_stack *out)
{
	teller->list.count = 0;
	for (size_t position = first; position < end; position++) {
		uint32_t index = chain_frame(teller->profile, pile, position);
		const struct frame *frame = &teller->profile->frames.items[index];
		out->is_truncated |= frame->key.offset == TRUNCATED_FRAME;
		if (!is_user_code(frame))
			continue;
		const struct told_frame *told = tell_frame(teller, index);
		TRY_ALLOC(told && VECTOR_PUSH(&teller->list, told));
		if (told->is_main)
			break;
	}
	// A stripped program has no name for its entry point, but that is known by what it calls.
	size_t count = teller->list.count;
	if (count > 2 && starts_with(teller->list.items[count - 2]->name, "start_main"))
		teller->list.count--;
	return NULL;
}

/// A thread with none of the program's code is a runtime's, which waits for work unless it is at a lock.
static enum call_style style_of_runtime(const struct path_teller *teller)
{
	enum call_style style = CALL_OF_LOOP;
	for (size_t i = 0; i < teller->list.count; i++) {
		if (teller->list.items[i]->is_condition)
			return CALL_OF_LOOP;
		if (i < MOST_FRAMES_TO_LOCK && teller->list.items[i]->style == CALL_OF_LOCK)
			style = CALL_OF_LOCK;
	}
	return style;
}

/// OWN is where the program's own frames begin.
static enum call_style style_of(const struct path_teller *teller, size_t own)
{
	const struct told_frame *const *frames = teller->list.items;
	size_t count = teller->list.count;
	if (own == count)
		for (own = 0; own < count && !frames[own]->is_invoker;)
			own++;
	if (count && own == count)
		return style_of_runtime(teller);
	for (size_t i = 0; i < own; i++)
		if (frames[i]->is_decisive)
			return frames[i]->style;
	enum call_style style = CALL_OF_DATA;
	for (size_t i = 0; i < MIN(MAX(own, 1), count); i++) {
		if (frames[i]->is_condition)
			return CALL_OF_LOOP;
		style = frames[i]->style ?: style;
	}
	for (size_t i = 0; i < MIN(own + MOST_FRAMES_TO_LOCK, count) && !frames[i]->is_condition; i++)
		if (frames[i]->style == CALL_OF_LOCK)
			return CALL_OF_LOCK;
	return style;
}

/// The frame of the library that the program called, or the innermost if all are the library's.
static size_t first_shown(const struct path_teller *teller, size_t own)
{
	if (own == teller->list.count)
		return 0;
	size_t first = own - (own > 0);
	while (first && !teller->list.items[first]->is_named)
		first--;
	// An allocator without a name would only take the room of its callers.
	return teller->skips_allocators && !teller->list.items[first]->is_named ? own : first;
}

struct short_path cut_path(struct short_path path, size_t room)
{
	size_t length = 0;
	for (size_t i = 0; i < MOST_PATH_FRAMES && path.frames[i]; i++) {
		length += strlen(path.frames[i]) + (i ? strlen(PATH_ARROW) : 0);
		if (length > room && i > 1) {
			path.frames[i] = NULL;
			path.is_cut = true;
		}
	}
	return path;
}

static void fill_path(const struct path_teller *teller, size_t own, struct told_stack *out)
{
	size_t first = first_shown(teller, own), shown = 0;
	bool has_own = own < teller->list.count, has_names = false;
	for (size_t i = own; i < teller->list.count; i++)
		has_names |= teller->list.items[i]->is_named && !teller->list.items[i]->is_plumbing;
	for (size_t i = first; i < teller->list.count; i++) {
		const struct told_frame *frame = teller->list.items[i];
		out->depth += !frame->is_plumbing;
		bool tells = i == first ||
			     ((frame->is_named || (has_own && !has_names)) && !(frame->is_plumbing && has_own));
		if (!tells || (shown && out->path.frames[shown - 1] == frame->name))
			continue;
		if (shown == MOST_PATH_FRAMES)
			out->path.is_cut = true;
		else
			out->path.frames[shown++] = frame->name;
	}
	out->nameless = has_own && !has_names ? teller->list.items[own]->binary : NULL;
	out->path.is_cut |= shown && out->is_truncated;
}

/// Such as xmalloc, or an interpreter's own: what matters is who called it.
static bool is_allocator(const struct told_frame *frame)
{
	return frame->is_plumbing || !frame->is_named || strcasestr(frame->name, "alloc") ||
	       strstr(frame->name, "strdup") || starts_with_any(frame->name, WORDS("Py", "_Py"));
}

static struct stint_error *tell(struct path_teller *teller, const struct pile *pile, size_t first, size_t end,
				size_t room, struct told_stack *out)
{
	*out = (struct told_stack){ 0 };
	TRY(list_frames(teller, pile, first, end, out));
	size_t own = 0;
	while (own < teller->list.count && teller->list.items[own]->is_plumbing)
		own++;
	for (size_t i = own;
	     teller->skips_allocators && i + 1 < teller->list.count && is_allocator(teller->list.items[i]); i++)
		own = i + 1;
	out->style = style_of(teller, own);
	// Once it is woken, the same call takes the mutex.
	for (size_t i = 0; i < own && teller->list.items[i]->style != CALL_OF_LOCK; i++)
		out->is_condition |= starts_with(teller->list.items[i]->name, "pthread_cond_");
	fill_path(teller, own, out);
	out->path = cut_path(out->path, room);
	return NULL;
}

/// How many of the chain's innermost frames are the waker's.
static size_t waker_depth(const struct profile *profile, const struct pile *pile)
{
	size_t depth = cause_depth(profile, &profile->stacks.items[pile->key.stack]);
	return depth ? depth + pile->key.chain_has_leaf : 0;
}

struct stint_error *tell_stack(struct path_teller *teller, const struct pile *pile, size_t room, struct told_stack *out)
{
	return tell(teller, pile, waker_depth(teller->profile, pile), chain_depth(teller->profile, pile), room, out);
}

struct stint_error *tell_waker_stack(struct path_teller *teller, const struct pile *pile, size_t room,
				     struct told_stack *out)
{
	return tell(teller, pile, 0, waker_depth(teller->profile, pile), room, out);
}

struct stint_error *tell_function(struct path_teller *teller, uint32_t index, struct shown_function *out)
{
	const struct frame *frame = &teller->profile->frames.items[index];
	const struct told_frame *told = tell_frame(teller, index);
	TRY_ALLOC(told);
	*out = (struct shown_function){ told->name };
	if (frame->symbol)
		TRY_ALLOC(out->file = shorten(teller, binary_short_name(frame->key.binary)));
	return NULL;
}

void path_teller_release(struct path_teller *teller)
{
	free(teller->frames);
	VECTOR_RELEASE(&teller->list);
	text_release(&teller->buffer);
}

int compare_names(const char *a, const char *b)
{
	return strcmp(a ?: "", b ?: "");
}

int compare_short_paths(const struct short_path *a, const struct short_path *b)
{
	int order = 0;
	for (size_t i = 0; !order && i < MOST_PATH_FRAMES; i++)
		order = compare_names(a->frames[i], b->frames[i]);
	return order ?: COMPARE(a->is_cut, b->is_cut);
}
