// Ranks a program's futexes by the time that threads were blocked on them, each with who waited and who held it.
#include "analysis/lock/lock.h"
#include "analysis/lock/tenures.h"
#include "base/bisect.h"
#include "binary/lock_words.h"
#include "stream/causes.h"
#include "stream/chain_walk.h"
#include "stream/passes/wait_lengths.h"

enum {
	USUAL_ENTRIES = 10,
	USUAL_STACKS = 3,
	USUAL_FRAMES = 8,
	/// What a futex is for shows in the functions this near the system call.
	TELLING_FRAMES = 6,
	/// The recorder corrects lengths by the kernel's counts, so they may differ from their sum by one part in this.
	SLACK_ONE_IN = 50,
};

/// In the order of the list.
enum futex_use {
	USE_LOCK,
	USE_OTHER,
	USE_IDLE,
};

struct blocked {
	uint64_t nanoseconds, count, longest_ns;
};

struct futex {
	struct {
		const char *name;
		/// One in a file is the same in every process. Any other has its process in its name.
		const struct binary *binary;
	} key;
	struct blocked blocked;
	uint64_t by_use[USE_IDLE + 1];
	uint32_t number, threads;
	enum futex_use use;
};

struct party {
	struct {
		uint32_t futex, is_releaser;
		/// That of a releaser's name, or NULL.
		const char *pattern;
		const struct call_stack *stack;
	} key;
	/// The pattern, if several names have it.
	const char *name;
	struct blocked blocked;
	uint32_t arrival;
};

struct futexes {
	unsigned entries, stacks, most_frames;
	bool all;
	SET(struct futex) futexes;
	SET(struct party) parties;
	SET(struct { uint64_t key; }) waiters;
	/// Those whose times are exact. Their holders are indexes of parties.
	struct timed_waits timed;
	VECTOR(struct call_frame) frames;
	struct text name;
};

static enum futex_use use_of(const struct call_frame *frames, size_t count)
{
	for (size_t i = 0; i < MIN(count, TELLING_FRAMES); i++) {
		if (speaks_of_lock(frames[i].function))
			return USE_LOCK;
		if (speaks_of_condition(frames[i].function))
			return USE_IDLE;
	}
	return USE_OTHER;
}

/// Leaves the chain's user frames in `frames`.
static struct stint_error *name_frames(struct futexes *all, const struct window *window, const struct task *task,
				       moment_t moment, struct words chain)
{
	all->frames.count = 0;
	struct chain_walk walk = chain_walk(chain);
	for (uint64_t address;
	     all->frames.count < MAX(all->most_frames, TELLING_FRAMES) && chain_next(&walk, &address);) {
		if (walk.mode != PERF_RECORD_MISC_USER)
			continue;
		struct place place = place_in(timeline_space(window->timeline, task, walk.mode), address, moment);
		const struct symbol *symbol = place_symbol(&place);
		const struct call_frame frame = { symbol ? binary_symbol_name(place.binary, symbol) : UNKNOWN_NAME,
						  place.binary ? binary_short_name(place.binary) : UNKNOWN_NAME };
		TRY_ALLOC(VECTOR_PUSH(&all->frames, frame));
	}
	return NULL;
}

static void blocked_add(struct blocked *sum, struct blocked more)
{
	sum->nanoseconds += more.nanoseconds;
	sum->count += more.count;
	sum->longest_ns = MAX(sum->longest_ns, more.longest_ns);
}

static const char *intern_name(struct futexes *all, struct analysis_run *run)
{
	const char *name = strings_intern(&run->strings, text_string(&all->name), all->name.count);
	all->name.count = 0;
	return all->name.failed ? NULL : name;
}

/// Its stack is in `frames`.
static struct stint_error *add_party(struct futexes *all, struct analysis_run *run, const struct futex *futex,
				     const char *releaser, struct blocked blocked, uint32_t *index)
{
	const struct call_stack *stack;
	TRY(call_stacks_add(&run->stacks, all->frames.items, MIN(all->frames.count, all->most_frames), &stack));
	const char *pattern = NULL;
	if (releaser) {
		text_name_pattern(&all->name, releaser);
		TRY_ALLOC(pattern = intern_name(all, run));
	}
	struct party *party = SET_ADD(&all->parties, { futex->number, releaser != NULL, pattern, stack });
	TRY_ALLOC(party);
	party->name = party->name && party->name != releaser ? pattern : releaser;
	*index = party->arrival = party - all->parties.items;
	blocked_add(&party->blocked, blocked);
	return NULL;
}

/// NULL if there is no memory.
static struct futex *find_futex(struct futexes *all, struct analysis_run *run, const struct observation *seen,
				uint64_t address)
{
	const struct binary *binary = window_data_place(run->slice.window, seen, address).binary;
	text_lock(&all->name, run->slice.window, seen, address);
	if (!binary)
		text_format(&all->name, " in process %d", seen->sample.pid);
	const char *name = intern_name(all, run);
	struct futex *futex = name ? SET_ADD(&all->futexes, { name, binary }) : NULL;
	if (!futex)
		return NULL;
	futex->number = futex - all->futexes.items;
	size_t known = all->waiters.count;
	if (!SET_ADD(&all->waiters, (uint64_t)futex->number << 32 | (uint32_t)seen->sample.tid))
		return NULL;
	futex->threads += all->waiters.count - known;
	return futex;
}

/// Whether a sample is made of whole waits, each with its own time.
static bool is_timed(const struct wait_lengths *lengths, uint64_t period)
{
	uint64_t total = 0;
	for (size_t i = 0; lengths && i < lengths->count; i++) {
		if (!lengths->items[i].is_exact || lengths->items[i].nanoseconds > lengths->items[i].end)
			return false;
		total += lengths->items[i].nanoseconds;
	}
	return total && MAX(total, period) - MIN(total, period) <= period / SLACK_ONE_IN;
}

static struct stint_error *add_timed(struct futexes *all, const struct futex *futex, const struct wait_lengths *lengths,
				     uint32_t holder)
{
	for (size_t i = 0; i < lengths->count; i++) {
		const struct alike_waits *wait = &lengths->items[i];
		TRY_ALLOC(VECTOR_PUSH(&all->timed, (struct timed_wait){ futex->number, holder,
									wait->end - wait->nanoseconds, wait->end }));
	}
	return NULL;
}

static struct stint_error *take(void *state, struct analysis_run *run, const struct occurrence *occurrence)
{
	struct futexes *all = state;
	const struct window *window = run->slice.window;
	const struct observation *seen = occurrence->seen;
	const struct wait_cause *cause = window_cause(window, seen);
	if (!cause || cause->object.kind != OBJECT_LOCK || sample_state(seen->format, &seen->sample) != STATE_BLOCKED)
		return NULL;
	struct blocked blocked = { seen->sample.period };
	const struct wait_lengths *lengths = window_lengths(window, seen);
	for (size_t i = 0; lengths && i < lengths->count; i++)
		blocked_add(&blocked, (struct blocked){ 0, lengths->items[i].count, lengths->items[i].nanoseconds });
	struct futex *futex = find_futex(all, run, seen, cause->object.number);
	TRY_ALLOC(futex);
	blocked_add(&futex->blocked, blocked);
	TRY(name_frames(all, window, &seen->task, seen->moment, seen->sample.chain));
	futex->by_use[use_of(all->frames.items, all->frames.count)] += blocked.nanoseconds;
	uint32_t party;
	TRY(add_party(all, run, futex, NULL, blocked, &party));
	const bool has_times = is_timed(lengths, blocked.nanoseconds);
	if (cause->waker.kind == WAKER_TIMER && has_times)
		return add_timed(all, futex, lengths, NO_HOLDER);
	if (cause->waker.kind != WAKER_THREAD || !text_waker(&all->name, window, seen))
		return NULL;
	const char *releaser = intern_name(all, run);
	TRY_ALLOC(releaser);
	const struct task waker = waker_task(window, seen, &cause->waker);
	TRY(name_frames(all, window, &waker, seen->moment, cause->waker.chain));
	blocked.nanoseconds = has_times ? 0 : blocked.nanoseconds;
	TRY(add_party(all, run, futex, releaser, blocked, &party));
	return has_times ? add_timed(all, futex, lengths, party) : NULL;
}

static struct stint_error *charge_holders(struct futexes *all)
{
	AUTO_FREE uint64_t *held_up_ns = calloc(all->parties.count + 1, sizeof(*held_up_ns));
	TRY_ALLOC(held_up_ns);
	TRY(charge_tenures(&all->timed, held_up_ns));
	FOR_EACH(party, &all->parties)
		party->blocked.nanoseconds += held_up_ns[party->arrival];
	return NULL;
}

static int compare_futexes(const void *a, const void *b, void *unused)
{
	const struct futex *first = a, *second = b;
	return COMPARE(first->use, second->use) ?: COMPARE(second->blocked.nanoseconds, first->blocked.nanoseconds) ?: COMPARE(first->number, second->number);
}

static int compare_parties(const void *a, const void *b, void *unused)
{
	const struct party *first = a, *second = b;
	return COMPARE(first->key.futex, second->key.futex) ?: COMPARE(first->key.is_releaser, second->key.is_releaser) ?: COMPARE(second->blocked.nanoseconds, first->blocked.nanoseconds) ?: COMPARE(first->arrival, second->arrival);
}

#define BLOCKED_COLUMNS                                                       \
	{ "blocked_ns", CELL_MILLISECONDS, 12 }, { "waits", CELL_NUMBER, 8 }, \
	{                                                                     \
		"max_ns", CELL_MILLISECONDS, 10                               \
	}
#define BLOCKED_CELLS(blocked)                          \
	{ (blocked).nanoseconds }, { (blocked).count }, \
	{                                               \
		(blocked).longest_ns                    \
	}

static void give_parties(const struct futexes *all, struct table_sink *tables, const struct futex *futex)
{
	static const struct table_column waiter_columns[] = {
		BLOCKED_COLUMNS,
		{ "futex", CELL_TEXT, .only_in_json = true },
		{ NULL, CELL_TEXT, .before = "    " },
		{ "stack", CELL_STACK, .before = " in " },
		{ 0 },
	}, releaser_columns[] = {
		BLOCKED_COLUMNS,
		{ "futex", CELL_TEXT, .only_in_json = true },
		{ "name", CELL_TEXT, .before = "    held by " },
		{ "stack", CELL_STACK, .before = ", released in " },
		{ 0 },
	};
	static const struct table_shape shapes[] = { { "waiter", waiter_columns }, { "releaser", releaser_columns } };
	const struct party *parties = all->parties.items;
	size_t given[2] = { 0 };
	for (size_t i = BISECT(all->parties.count, at, parties[at].key.futex < futex->number);
	     i < all->parties.count && parties[i].key.futex == futex->number; i++)
		if (given[parties[i].key.is_releaser]++ < all->stacks)
			TABLE_ROW(tables, &shapes[parties[i].key.is_releaser], BLOCKED_CELLS(parties[i].blocked),
				  { .text = futex->key.name }, { .text = parties[i].name ?: "waiting" },
				  { .stack = parties[i].key.stack });
}

static void give_futex(const struct futexes *all, struct table_sink *tables, const struct futex *futex)
{
	static const char *const uses[] = { "lock", "futex", "condition" };
	static const struct table_column columns[] = {
		BLOCKED_COLUMNS,
		{ "kind", CELL_TEXT },
		{ "futex", CELL_TEXT, .before = " " },
		{ "threads", CELL_NUMBER, .before = ", threads: " },
		{ 0 },
	};
	static const struct table_shape shape = { "futex", columns };
	table_say(tables, "\n");
	TABLE_ROW(tables, &shape, BLOCKED_CELLS(futex->blocked), { .text = uses[futex->use] },
		  { .text = futex->key.name }, { futex->threads });
	give_parties(all, tables, futex);
}

static struct stint_error *end(void *state, struct analysis_run *run)
{
	struct futexes *all = state;
	TRY(charge_holders(all));
	// A thread that a condition wakes may then wait for the lock in the same call.
	FOR_EACH(futex, &all->futexes)
		futex->use = futex->by_use[USE_LOCK] ? USE_LOCK : futex->by_use[USE_IDLE] ? USE_IDLE : USE_OTHER;
	VECTOR_SORT(&all->futexes, compare_futexes, NULL);
	VECTOR_SORT(&all->parties, compare_parties, NULL);
	size_t listed =
		all->all ? all->futexes.count : BISECT(all->futexes.count, at, all->futexes.items[at].use != USE_IDLE);
	table_say(run->tables,
		  listed ? "    Blocked ms     Waits      Max ms\n" : "The recording shows no wait for a lock.\n");
	for (size_t i = 0; i < MIN(listed, all->entries); i++)
		give_futex(all, run->tables, &all->futexes.items[i]);
	if (listed > all->entries)
		table_say(run->tables, "\n%zu more are left out. -E shows more.\n", listed - all->entries);
	uint64_t idle_ns = 0;
	for (size_t i = listed; i < all->futexes.count; i++)
		idle_ns += all->futexes.items[i].blocked.nanoseconds;
	if (idle_ns)
		table_say(run->tables, "\nThreads also idled for %.3f ms on %zu condition%s. --all lists those too.\n",
			  (double)idle_ns / NS_PER_MS, all->futexes.count - listed,
			  plural(all->futexes.count - listed));
	return NULL;
}

static struct stint_error *begin(void *state, struct analysis_run *run)
{
	struct futexes *all = state;
	all->entries = all->entries ?: USUAL_ENTRIES;
	all->stacks = all->stacks ?: USUAL_STACKS;
	all->most_frames = all->most_frames ?: USUAL_FRAMES;
	return require_waits(run->recording);
}

static void release(void *state)
{
	struct futexes *all = state;
	SET_RELEASE(&all->futexes);
	SET_RELEASE(&all->parties);
	SET_RELEASE(&all->waiters);
	VECTOR_RELEASE(&all->timed);
	VECTOR_RELEASE(&all->frames);
	text_release(&all->name);
}

#define FIELD(name) offsetof(struct futexes, name)
static const struct flag flags[] = {
	{ 'E', "entries", VALUE_REQUIRED, parse_unsigned, FIELD(entries), "List this many futexes (10)", "N" },
	{ 0, "stacks", VALUE_REQUIRED, parse_unsigned, FIELD(stacks), "Show this many waiters and holders of each (3)",
	  "N" },
	{ 0, "max-stack", VALUE_REQUIRED, parse_unsigned, FIELD(most_frames), "Use the innermost N frames (8)", "N" },
	{ 0, "all", VALUE_NONE, parse_switch, FIELD(all), "Also list the conditions on which threads idled" },
	{ 0 },
};

const struct analysis_report lock_futexes = {
	"futexes",
	.summary = "Rank a program's own locks by the time lost on them",
	.examples = "stint lock futexes -- ./program        # record, then rank\n"
		    "stint lock futexes -p 1234 -- sleep 5  # a running process\n"
		    "stint lock futexes -i perf.data        # a recording made with --off-cpu\n",
	.details = "`stint lock contention --user` is the same.\n",
	.everyday = "-p -i -E --stacks --max-stack --all --time --json",
	.stands_for = { "contention", "--user" },
	.flags = flags,
	.shared_flags = (const struct flag_loan[]){ { "comms" }, { "tid" }, { "time" }, { "symfs" }, { 0 } },
	.events = (const struct needed_event[]){ { WAIT_EVENT_NAME, .need = EVENT_UNRECORDED }, { 0 } },
	.record_flags = "--off-cpu --call-graph auto",
	.of_waits = NEEDS_OBJECTS | NEEDS_WAKERS | NEEDS_LENGTHS,
	.state_size = sizeof(struct futexes),
	.begin = begin,
	.take = take,
	.end = end,
	.release = release,
};
