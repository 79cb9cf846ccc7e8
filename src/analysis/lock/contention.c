// `lock contention`: sums the waits for the kernel's locks by caller, thread or lock.
#include "analysis/lock/contention_table.h"
#include "analysis/lock/kernel_waits.h"
#include "analysis/lock/lock.h"
#include "analysis/lock/lock_sites.h"

#include <inttypes.h>

enum {
	USUAL_FRAMES = 8,
	HEXADECIMAL = 16
};

struct contention {
	struct contention_style style;
	bool by_thread, by_lock;
	/// A bit for each value of the flags, or 0 for all.
	uint64_t types;
	/// Addresses and names.
	struct word_list locks;

	struct lock_sites sites;
	struct kernel_waits waits;
	SET(struct contention_row) rows;
};

static struct stint_error *check(void *state)
{
	struct contention *contention = state;
	if (contention->by_thread && contention->by_lock)
		return error_cure(error_new(STINT_ERROR_USAGE, "rows are of threads or of locks, not both"),
				  "Give -t with -L ADDRESS for the threads that waited for one lock.");
	const char *separator = contention->style.separator;
	if (separator && (!*separator || strpbrk(separator, ":+.")))
		return error_cure(error_new(STINT_ERROR_USAGE, "'%s' would not keep the columns apart", separator),
				  "Give -x a separator without a colon, plus or dot.");
	contention->style.rows = contention->by_thread ? ROWS_OF_THREADS
				 : contention->by_lock ? ROWS_OF_LOCKS
						       : ROWS_OF_CALLERS;
	return NULL;
}

static void time_wait(void *context, const struct kernel_wait *wait)
{
	struct contention *contention = context;
	lock_waits_time(&contention->rows.items[wait->row].waits, wait->end - wait->start);
}

static struct stint_error *begin(void *state, struct analysis_run *run)
{
	struct contention *contention = state;
	if (contention->style.separator && !run->tables->text)
		return error_cure(error_new(STINT_ERROR_USAGE, "JSON has no columns for -x to keep apart"),
				  "Give -x or --json.");
	contention->waits.take = time_wait;
	contention->waits.context = contention;
	contention->sites.most_frames = contention->sites.most_frames ?: USUAL_FRAMES;
	bool needs_chains = contention->style.rows == ROWS_OF_CALLERS || contention->sites.wanted.count;
	if (needs_chains && !recording_samples_have(run->recording, PERF_SAMPLE_CALLCHAIN))
		return error_cure(error_new(STINT_ERROR_USAGE, "%s has no call chains", run->recording->path),
				  "Use -t or -l without -S, or record with `stint lock record`.");
	return NULL;
}

/// Only a lock that is a variable of the kernel or a module, or part of one, has a name.
static const char *name_of_lock(const struct analysis_run *run, const struct observation *seen, uint64_t address)
{
	struct place place = window_place(run->slice.window, seen, PERF_RECORD_MISC_KERNEL, address);
	// The kernel's mapping ends with its code.
	if (!place.binary)
		place = (struct place){ .binary = run->slice.window->timeline->kernel_binary, .offset = address };
	const struct symbol *symbol = place_symbol(&place);
	return symbol ? binary_symbol_name(place.binary, symbol) : NULL;
}

static bool wants_lock(const struct contention *contention, const struct analysis_run *run,
		       const struct observation *seen, uint64_t address)
{
	const char *name = contention->locks.count ? name_of_lock(run, seen, address) : NULL;
	FOR_EACH(word, &contention->locks) {
		char *end;
		if ((strtoull(*word, &end, HEXADECIMAL) == address && !*end) || (name && !strcmp(name, *word)))
			return true;
	}
	return !contention->locks.count;
}

static struct stint_error *count_wait(struct contention *contention, struct analysis_run *run,
				      const struct observation *seen, const struct call_stack *stack,
				      struct kernel_wait *wait)
{
	const enum contention_rows kind = contention->style.rows;
	const struct lock_type type = lock_type_of(wait->flags);
	struct contention_row *row = kind == ROWS_OF_CALLERS
					     ? SET_ADD(&contention->rows, { (uintptr_t)stack, type.name })
				     : kind == ROWS_OF_THREADS ? SET_ADD(&contention->rows, { seen->sample.tid })
							       : SET_ADD(&contention->rows, { wait->key.lock });
	TRY_ALLOC(row);
	if (!row->waits.count++) {
		row->type = type;
		row->stack = kind == ROWS_OF_CALLERS ? stack : NULL;
		row->name = kind == ROWS_OF_LOCKS ? name_of_lock(run, seen, wait->key.lock) : NULL;
	}
	if (kind == ROWS_OF_THREADS) {
		char buffer[COMM_BUFFER_SIZE];
		const char *comm = comm_or_tid(seen->task.comm, seen->sample.tid, buffer);
		if (!row->name || strcmp(row->name, comm) != 0)
			TRY_ALLOC(row->name = strings_intern(&run->strings, comm, strlen(comm)));
	}
	wait->row = row - contention->rows.items;
	return NULL;
}

/// Filters choose a wait by its beginning. Its end may come on another CPU, or after the chosen time.
static struct stint_error *take(void *state, struct analysis_run *run, const struct occurrence *occurrence)
{
	struct contention *contention = state;
	if (occurrence->event == ON_END)
		return kernel_waits_end(&contention->waits, occurrence);
	const struct observation *seen = occurrence->seen;
	struct lock_site site;
	TRY(lock_sites_find(&contention->sites, run, seen, &site));
	struct kernel_wait *wait;
	TRY(kernel_waits_begin(&contention->waits, occurrence, site.key, &wait));
	bool is_wanted = wait && site.is_wanted &&
			 (!contention->types || (wait->flags <= LOCK_FLAGS && contention->types & BIT(wait->flags))) &&
			 wants_lock(contention, run, seen, wait->key.lock) &&
			 filter_shows_record(run->filter, run->slice.window, seen);
	return is_wanted ? count_wait(contention, run, seen, site.stack, wait) : NULL;
}

static struct stint_error *take_loss(void *state, struct analysis_run *run, const struct observation *seen)
{
	struct contention *contention = state;
	kernel_waits_lose(&contention->waits, seen->sample.cpu);
	return NULL;
}

static void state_losses(struct analysis_run *run, uint64_t doubted)
{
	static const struct table_column columns[] = { { "lost", CELL_NUMBER }, { "untimed", CELL_NUMBER }, { 0 } };
	static const struct table_shape shape = { "losses", columns, .only_in_json = true };
	const struct census *census = stream_census(run->stream);
	uint64_t lost = MAX(census->lost_records, census->lost_samples);
	if (lost || doubted)
		TABLE_ROW(run->tables, &shape, { lost }, { doubted });
	if (doubted)
		note(run->recording->notes, NOTE_WARNING,
		     "the times leave out %" PRIu64 " wait%s whose end may have been lost", doubted, plural(doubted));
}

static struct stint_error *end(void *state, struct analysis_run *run)
{
	struct contention *contention = state;
	kernel_waits_finish(&contention->waits);
	give_contention(run->tables, &contention->style, contention->rows.items, contention->rows.count);
	state_losses(run, contention->waits.doubted);
	if (!contention->rows.count)
		note(run->recording->notes, NOTE_INFO,
		     contention->waits.cpus.count ? "no wait in %s is left to show"
						  : "no thread in %s waited for a kernel lock",
		     run->recording->path);
	return NULL;
}

static void release(void *state)
{
	struct contention *contention = state;
	word_list_release(&contention->locks);
	lock_sites_release(&contention->sites);
	kernel_waits_release(&contention->waits);
	SET_RELEASE(&contention->rows);
}

/// In full, it leads to another report, and never gets here.
static struct stint_error *parse_user(const struct flag_use *use, void *field)
{
	return error_new(STINT_ERROR_USAGE, "it must be written as --user");
}

#define FIELD(name) offsetof(struct contention, name)
static const struct flag flags[] = {
	{ 0, "user", VALUE_NONE, parse_user, 0, "A program's own locks instead; see `stint lock futexes --help`" },
	{ 't', "threads", VALUE_NONE, parse_switch, FIELD(by_thread), "A row for each thread, not each caller" },
	{ 'l', "lock-addr", VALUE_NONE, parse_switch, FIELD(by_lock), "A row for each lock" },
	{ 'k', "key", VALUE_REQUIRED, parse_wait_measure, FIELD(style.order), "Sort by this (wait_total)",
	  "contended|wait_total|wait_max|wait_min|avg_wait" },
	{ 'F', "field", VALUE_REQUIRED, parse_wait_measures, FIELD(style.fields),
	  "Show these of them (all but wait_min)", "LIST" },
	{ 'E', "entries", VALUE_REQUIRED, parse_u64, FIELD(style.most_rows), "Show only so many rows", "N" },
	{ 'x', "field-separator", VALUE_REQUIRED, parse_text, FIELD(style.separator),
	  "Put this between columns, and give nanoseconds", "TEXT" },
	{ 'Y', "type-filter", VALUE_REQUIRED, parse_lock_types, FIELD(types), "Only these types, such as mutex,rwsem:W",
	  "LIST" },
	{ 'L', "lock-filter", VALUE_REQUIRED, parse_words, FIELD(locks), "Only the locks with these addresses or names",
	  "LIST" },
	{ 'S', "callstack-filter", VALUE_REQUIRED, parse_words, FIELD(sites.wanted),
	  "Only under functions whose names contain one of these", "LIST" },
	{ 0, "max-stack", VALUE_REQUIRED, parse_unsigned, FIELD(sites.most_frames), "Use the innermost N frames (8)",
	  "N" },
	{ 0, "stack-skip", VALUE_REQUIRED, parse_unsigned, FIELD(sites.skipped_frames),
	  "Look for the caller after N frames (0; perf has 4)", "N" },
	{ 'M', "map-nr-entries", VALUE_REQUIRED, parse_nothing, 0, "There is room for any number of locks (always)",
	  "N" },
	{ 'o', "lock-owner", .refusal = "The kernel's tracepoints do not tell the owner." },
	{ 'J', "inject-delay", VALUE_REQUIRED, .refusal = "stint only watches locks." },
	{ 0, "lock-cgroup", .refusal = "Use -t, or watch one group with -G." },
	{ 0 },
};

const struct analysis_report lock_contention = {
	"contention",
	.summary = "Sum up the waits for locks",
	.examples = "stint lock contention -v          # by caller, with its stack\n"
		    "stint lock contention -l -E 5     # the five worst locks\n"
		    "stint lock contention -t -Y mutex # the threads that waited for mutexes\n"
		    "stint lock contention -ab sleep 5 # the whole machine, now\n",
	.flags = flags,
	.everyday = "--user -t -l -k -E -Y -i --json",
	.shared_flags = (const struct flag_loan[]){ { "pid", 'p' }, { "tid" }, { "cpu", 'C' }, { "time" }, { 0 } },
	.is_also_live = true,
	.filters_itself = true,
	.other_records = BIT(PERF_RECORD_LOST),
	.state_size = sizeof(struct contention),
	.check = check,
	.begin = begin,
	.take = take,
	.take_record = take_loss,
	.end = end,
	.release = release,
};
