#include "record/backlog.h"

#include "base/clock.h"
#include "base/workers.h"
#include "perfdata/stack_copy.h"

#include <pthread.h>

enum {
	/// A busy round ends early, so that it is still in the processor's caches when it is unwound.
	ROUND_BYTES = 1 << 20,
	/// Each time that so much more is overdue, copies are cut to an eighth: 8 KB, 1 KB, 128 bytes.
	BYTES_PER_CUT = 32 << 20,
	BITS_PER_CUT = 3,
	MOST_CUTS = 3,
	/// With the bytes of this many cuts we wait, and the kernel counts what it loses.
	CUTS_UNTIL_WAITING = MOST_CUTS + 2,
	MOST_SPARE_ROUNDS = 4,
	/// A worker keeps up with several times as many at 1 kHz.
	CPUS_PER_WORKER = 16,
	WHOLE_COPY = MOST_RECORD_BYTES + 1,
};

struct backlog {
	const struct event_layouts *layouts;
	struct round_unwinder *unwinder;
	pthread_t thread;
	bool has_thread;
	atomic_bool has_short_rounds;
	size_t round_bytes, bytes_per_cut;
	atomic_size_t most_copied;

	/// These are the draining thread's own.
	struct backlog_listener listener;
	struct round *open, *taken;
	uint64_t opened_ns;
	size_t last_round_bytes;
	/// When the last two passes over the rings ended, the later first.
	uint64_t passed_ns[2];
	struct round *spare[MOST_SPARE_ROUNDS];
	size_t spare_count;

	/// Guards the rest, and each closed round's `next`.
	pthread_mutex_t lock;
	pthread_cond_t has_work, has_progressed;
	/// The closed rounds, in order. Those before `due` are unwound. Each of the three may be NULL.
	struct round *first, *due, *last;
	size_t waiting_bytes;
	/// The last round is not to wait for another.
	bool is_finishing, is_ending;
	struct stint_error *failure;
};

static size_t round_size(const struct round *round)
{
	return round->records.count + round->parcel_bytes;
}

static void *unwind_rounds(void *context)
{
	struct backlog *backlog = context;
	pthread_mutex_lock(&backlog->lock);
	while (!backlog->is_ending && !backlog->failure) {
		struct round *round = backlog->due, *next = round ? round->next : NULL;
		if (!round || (!next && !backlog->is_finishing)) {
			pthread_cond_wait(&backlog->has_work, &backlog->lock);
			continue;
		}
		pthread_mutex_unlock(&backlog->lock);
		struct stint_error *error = round_unwind(backlog->unwinder, round, next);
		backlog->has_short_rounds = round_unwinder_wants_short_rounds(backlog->unwinder);
		pthread_mutex_lock(&backlog->lock);
		backlog->failure = error;
		backlog->due = error ? round : round->next;
		backlog->waiting_bytes -= round_size(round);
		pthread_cond_signal(&backlog->has_progressed);
	}
	pthread_mutex_unlock(&backlog->lock);
	return NULL;
}

static void round_free(struct round *round)
{
	if (!round)
		return;
	text_release(&round->records);
	FOR_EACH(parcel, &round->parcels)
		text_release(&parcel->records);
	VECTOR_RELEASE(&round->parcels);
	text_release(&round->unwound);
	free(round);
}

static struct stint_error *open_round(struct backlog *backlog, size_t overdue_bytes)
{
	struct round *round = backlog->spare_count ? backlog->spare[--backlog->spare_count] : calloc(1, sizeof(*round));
	TRY_ALLOC(backlog->open = round);
	size_t cuts = MIN(overdue_bytes / backlog->bytes_per_cut, MOST_CUTS);
	*round = (struct round){ round->records, round->parcels, .is_hurried = cuts, .unwound = round->unwound };
	round->records.count = round->unwound.count = 0;
	backlog->most_copied = WHOLE_COPY >> cuts * BITS_PER_CUT;
	backlog->opened_ns = monotonic_ns();
	// Whatever is older was in the rings before the last pass began.
	round->time.earliest = backlog->passed_ns[1];
	return NULL;
}

unsigned backlog_workers(size_t cpus, bool has_crew)
{
	return MAX(cpus / CPUS_PER_WORKER, has_crew ? 2 : 1);
}

struct stint_error *backlog_new(const struct event_layouts *layouts, struct mapped_files *mapped, bool keep_registers,
				unsigned workers, struct backlog **out)
{
	OWNED(backlog) backlog = malloc(sizeof(*backlog));
	TRY_ALLOC(backlog);
	*backlog = (struct backlog){ layouts, .lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER,
				     .has_progressed = PTHREAD_COND_INITIALIZER };
	backlog->round_bytes = (size_t)ROUND_BYTES * workers;
	backlog->bytes_per_cut = (size_t)BYTES_PER_CUT * MAX(workers / 2, 1);
	TRY(round_unwinder_new(layouts, mapped, keep_registers, workers, &backlog->unwinder));
	TRY(open_round(backlog, 0));
	int failure = thread_start(&backlog->thread, unwind_rounds, backlog);
	if (failure)
		return error_system(failure, "cannot start a thread to unwind stacks");
	backlog->has_thread = true;
	*out = TAKE(backlog);
	return NULL;
}

void backlog_free(struct backlog *backlog)
{
	if (backlog->has_thread) {
		pthread_mutex_lock(&backlog->lock);
		backlog->is_ending = true;
		pthread_cond_signal(&backlog->has_work);
		pthread_mutex_unlock(&backlog->lock);
		pthread_join(backlog->thread, NULL);
	}
	for (struct round *round = backlog->first, *next; round; round = next) {
		next = round->next;
		round_free(round);
	}
	while (backlog->spare_count)
		round_free(backlog->spare[--backlog->spare_count]);
	round_free(backlog->open);
	round_free(backlog->taken);
	round_unwinder_drop(&backlog->unwinder);
	stint_error_free(backlog->failure);
	free(backlog);
}

void backlog_observe_waits(struct backlog *backlog, struct chain_observer observer)
{
	round_unwinder_observe_waits(backlog->unwinder, observer);
}

void backlog_listen(struct backlog *backlog, struct backlog_listener listener)
{
	backlog->listener = listener;
}

struct text *backlog_records(struct backlog *backlog)
{
	return &backlog->open->records;
}

/// Appends a sample to OUT with at most MOST bytes of its copy, and shows it to LISTENER. Either may be NULL.
static struct stint_error *pass_sample(const struct backlog *backlog, const uint8_t *record, size_t most,
				       struct text *out, const struct backlog_listener *listener)
{
	const struct recorded_event *event = event_of_record(backlog->layouts, record);
	struct sample sample;
	struct sample_extras extras;
	TRY(decode_whole_sample(event, record, &sample, &extras));
	bool is_unwound = is_unwound_now(backlog->layouts, event);
	if (out && is_unwound)
		encode_with_short_copy(&sample, &extras, most, out);
	else if (out)
		text_bytes(out, record, record_size(record));
	bool is_heard = is_unwound && listener && listener->context;
	return is_heard ? listener->hear_sample(listener->context, &sample, &extras) : NULL;
}

struct stint_error *backlog_add_sample(struct backlog *backlog, const uint8_t *record)
{
	return pass_sample(backlog, record, backlog->most_copied, &backlog->open->records, &backlog->listener);
}

struct stint_error *backlog_pack(const struct backlog *backlog, const uint8_t *record, struct parcel *parcel)
{
	if (record_type(record) != PERF_RECORD_SAMPLE) {
		text_bytes(&parcel->records, record, record_size(record));
		return NULL;
	}
	size_t most = backlog->most_copied;
	parcel->is_hurried |= most < WHOLE_COPY;
	return pass_sample(backlog, record, most, &parcel->records, NULL);
}

struct stint_error *backlog_add_parcel(struct backlog *backlog, struct parcel *parcel)
{
	struct round *round = backlog->open;
	FOR_EACH_RECORD(record, &parcel->records)
		if (backlog->listener.context && record_type(record) == PERF_RECORD_SAMPLE)
			TRY(pass_sample(backlog, record, 0, NULL, &backlog->listener));
	TRY_ALLOC(round->parcel_count < round->parcels.count || VECTOR_ADD(&round->parcels));
	struct parcel *place = &round->parcels.items[round->parcel_count++], emptied = { place->records };
	emptied.records.count = 0;
	round->parcel_bytes += parcel->records.count;
	*place = *parcel;
	*parcel = emptied;
	return NULL;
}

static struct stint_error *close_round(struct backlog *backlog, bool finish)
{
	TRY_ALLOC(!backlog->open->records.failed);
	struct round *round = TAKE(backlog->open);
	round->time.latest = monotonic_ns();
	// A round needs the next, so these two wait however quick the unwinder is. With many CPUs they are large.
	const size_t newest_bytes = backlog->last_round_bytes + round_size(round);
	backlog->last_round_bytes = round_size(round);
	pthread_mutex_lock(&backlog->lock);
	*(backlog->last ? &backlog->last->next : &backlog->first) = round;
	backlog->last = round;
	backlog->due = backlog->due ? backlog->due : round;
	backlog->waiting_bytes += round_size(round);
	backlog->is_finishing = finish;
	pthread_cond_signal(&backlog->has_work);
	while (!backlog->failure && backlog->due &&
	       (finish ||
		(backlog->due != round && backlog->waiting_bytes > CUTS_UNTIL_WAITING * backlog->bytes_per_cut)))
		pthread_cond_wait(&backlog->has_progressed, &backlog->lock);
	backlog->is_ending |= backlog->failure != NULL;
	OWNED(stint_error) failure = TAKE(backlog->failure);
	size_t waiting_bytes = backlog->waiting_bytes;
	pthread_mutex_unlock(&backlog->lock);
	TRY(TAKE(failure));
	return open_round(backlog, waiting_bytes - MIN(waiting_bytes, newest_bytes));
}

bool backlog_is_crowded(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	size_t bytes = backlog->waiting_bytes + round_size(backlog->open);
	pthread_mutex_unlock(&backlog->lock);
	return bytes > backlog->bytes_per_cut / 5;
}

struct stint_error *backlog_add_written(struct backlog *backlog, const struct text *records)
{
	FOR_EACH_RECORD(record, records)
		TRY(backlog->listener.context ? backlog->listener.hear_written(backlog->listener.context, record)
					      : NULL);
	text_bytes(&backlog->open->records, records->items, records->count);
	backlog->open->is_written = true;
	return close_round(backlog, false);
}

int backlog_round_ms(const struct backlog *backlog)
{
	return backlog->has_short_rounds ? SHORT_ROUND_MS : ROUND_MS;
}

struct stint_error *backlog_end_pass(struct backlog *backlog, bool finish)
{
	backlog->passed_ns[1] = backlog->passed_ns[0];
	backlog->passed_ns[0] = monotonic_ns();
	bool is_due = round_size(backlog->open) >= backlog->round_bytes ||
		      backlog->passed_ns[0] - backlog->opened_ns >= backlog_round_ms(backlog) * NS_PER_MS;
	return finish || is_due ? close_round(backlog, finish) : NULL;
}

const struct text *backlog_take_unwound(struct backlog *backlog)
{
	if (backlog->taken && backlog->spare_count < MOST_SPARE_ROUNDS)
		backlog->spare[backlog->spare_count++] = TAKE(backlog->taken);
	round_free(TAKE(backlog->taken));
	pthread_mutex_lock(&backlog->lock);
	if (backlog->first != backlog->due) {
		backlog->taken = backlog->first;
		backlog->first = backlog->taken->next;
		backlog->last = backlog->first ? backlog->last : NULL;
	}
	pthread_mutex_unlock(&backlog->lock);
	return backlog->taken ? &backlog->taken->unwound : NULL;
}

struct stack_ends backlog_conclude(const struct backlog *backlog, const struct notes *notes)
{
	round_unwinder_conclude(backlog->unwinder, notes);
	return round_unwinder_ends(backlog->unwinder);
}
