// The ledger, against threads whose every moment is known, and a recorder that runs when chance lets it.
#include "record/instruments/waits/wait_ledger.h"
#include "record/instruments/waits/wait_notes.h"
#include "unit.h"

#include <inttypes.h>

enum {
	SEEDS = 60,
	MOST_THREADS = 12,
	FIRST_TID = 100,
	OBJECTS = 3,
	STATES = STATE_PREEMPTED + 1,
};

#define START NS_PER_SECOND
#define END (START + 2 * NS_PER_SECOND)

/// The thread leaves a CPU, is woken, and returns. One that was preempted is woken at once.
struct turn {
	uint64_t left, woken, returned;
};

struct thread {
	uint64_t born, ended;
	VECTOR(struct turn) turns;
	/// How many of its turns the recorder has told of.
	size_t told_left, told_returned;
	bool told_birth, told_end;

	/// What the ledger wrote.
	uint64_t written[STATES];
	struct time_spans blocked;
	/// The blocked time by the number of its object, and how many waits had a length.
	uint64_t on[OBJECTS + 1], lengths, longest;
};

struct world {
	uint64_t seed;
	bool is_traced;
	struct thread threads[MOST_THREADS];
	size_t count;
	struct wait_ledger *ledger;
	struct text round;
	/// The latest time in the rounds that were written, as of the last one and the one before.
	uint64_t latest, promised;
};

/// From microseconds to a second, with every size of them as likely.
static uint64_t any_length(uint64_t *seed, unsigned most_bits)
{
	return NS_PER_US + next_random(seed) % BIT(12 + next_random(seed) % (most_bits - 11));
}

static void invent_thread(uint64_t *seed, struct thread *thread)
{
	thread->born = START + next_random(seed) % NS_PER_SECOND;
	uint64_t end = thread->born + next_random(seed) % (2 * NS_PER_SECOND), time = thread->born;
	unsigned most_bits = 19 + next_random(seed) % 11;
	do {
		bool blocks = thread->turns.count && next_random(seed) % 4;
		struct turn turn = { time, time + (blocks ? any_length(seed, most_bits) : 0) };
		turn.returned = turn.woken + any_length(seed, most_bits - 2);
		assert_true(VECTOR_PUSH(&thread->turns, turn));
		time = turn.returned + any_length(seed, most_bits);
	} while (time < end);
	thread->ended = time;
}

/// The truth, up to TIME. The kernel counts a wait for a CPU only when that is over.
static void true_times(const struct thread *thread, uint64_t time, bool as_counted, uint64_t times[STATES])
{
	time = MIN(MAX(time, thread->born), thread->ended);
	uint64_t runnable = 0;
	times[STATE_BLOCKED] = times[STATE_PREEMPTED] = 0;
	FOR_EACH(turn, &thread->turns) {
		times[STATE_BLOCKED] += MIN(turn->woken, time) - MIN(turn->left, time);
		runnable += MIN(turn->returned, time) - MIN(turn->woken, time);
		times[STATE_PREEMPTED] = as_counted && turn->returned > time ? times[STATE_PREEMPTED] : runnable;
	}
	times[STATE_RUNNING] = time - thread->born - times[STATE_BLOCKED] - runnable;
}

static void tell(struct world *world, const struct thread *thread, struct wait_note note)
{
	note.pid = note.tid = thread ? FIRST_TID + (int32_t)(thread - world->threads) : 0;
	encode_wait_note(&world->round, &note, (struct words){ 0 });
}

static struct wait_note note_of_turn(const struct turn *turn, enum wait_note_kind kind, uint64_t time)
{
	uint64_t woken = MIN(turn->woken, time);
	return (struct wait_note){ time,
				   kind,
				   turn->woken > turn->left ? STATE_BLOCKED : STATE_PREEMPTED,
				   .count = 1,
				   .since = turn->left,
				   .blocked_ns = woken - turn->left,
				   time - woken };
}

static uint64_t object_of(const struct turn *turn)
{
	return 1 + turn->left % OBJECTS;
}

static void tell_object(struct world *world, const struct thread *thread, const struct turn *turn)
{
	int32_t tid = FIRST_TID + (int32_t)(thread - world->threads);
	const struct wait_note note = { turn->left + 1, WAIT_NOTE_CAUSE, .pid = tid, tid, .since = turn->left };
	encode_detailed_note(&world->round, &note,
			     &(struct wait_details){ .cause.object = { OBJECT_PIPE, object_of(turn) } });
}

/// The counts are those of TIME, and are read EARLY_NS before it.
static void read_counts(struct world *world, const struct thread *thread, uint64_t time, uint64_t early_ns)
{
	uint64_t times[STATES];
	uint32_t arrivals = 0;
	true_times(thread, time, true, times);
	FOR_EACH(turn, &thread->turns)
		arrivals += turn->returned <= time;
	tell(world, thread,
	     (struct wait_note){ time - early_ns, WAIT_NOTE_COUNTED, .count = arrivals, .since = time - early_ns,
				 .running_ns = times[STATE_RUNNING], times[STATE_PREEMPTED] });
}

/// What the rings hold by NOW.
static void drain(struct world *world, struct thread *thread, uint64_t now)
{
	if (!thread->told_birth && (thread->told_birth = thread->born <= now))
		tell(world, thread, (struct wait_note){ thread->born, WAIT_NOTE_BORN });
	const struct turn *turns = thread->turns.items;
	for (; thread->told_left < thread->turns.count && turns[thread->told_left].left <= now; thread->told_left++) {
		if (!world->is_traced && thread->told_left)
			tell(world, thread,
			     note_of_turn(&turns[thread->told_left], WAIT_NOTE_LEFT, turns[thread->told_left].left));
		tell_object(world, thread, &turns[thread->told_left]);
	}
	for (; thread->told_returned < thread->turns.count && turns[thread->told_returned].returned <= now;
	     thread->told_returned++) {
		// The kernel counts an arrival before it writes the record, and a reading may fall between the two.
		if (!world->is_traced && thread->told_returned == 1)
			read_counts(world, thread, turns[1].returned, 1);
		tell(world, thread,
		     note_of_turn(&turns[thread->told_returned],
				  world->is_traced ? WAIT_NOTE_WAITED : WAIT_NOTE_RETURNED,
				  turns[thread->told_returned].returned));
	}
}

static void add_cause(struct thread *thread, struct wait_cause cause, uint64_t period)
{
	thread->on[cause.object.number] += period;
	struct length_group group = { 1, period };
	for (bool has_group = !cause.group_count; has_group || wait_cause_next_group(&cause, &group);
	     has_group = false) {
		thread->lengths += group.count;
		thread->longest = MAX(thread->longest, group.longest_ns);
	}
}

static void take_output(struct world *world, const struct text *records)
{
	struct time_spans spans = { 0 };
	uint64_t latest = world->latest;
	struct wait_cause cause = { 0 };
	FOR_EACH_RECORD(record, records) {
		struct wait_cause decoded;
		if (record_type(record) == RECORD_EVENT_TYPE && decode_wait_cause(record, &decoded)) {
			cause = decoded;
			continue;
		}
		struct running_time running;
		struct spans_record recorded;
		if (record_type(record) == RECORD_EVENT_TYPE && decode_spans(record, &recorded)) {
			assert_true(spans_add_recorded(&spans, recorded));
			continue;
		}
		if (record_type(record) == RECORD_EVENT_TYPE) {
			assert_true(decode_running_time(record, &running));
			world->threads[running.tid - FIRST_TID].written[STATE_RUNNING] += running.nanoseconds;
			spans.count = 0;
			continue;
		}
		// The id, the address, the pid and tid, the time and the period.
		const struct words fields = { record + sizeof(struct perf_event_header), 5 };
		struct thread *thread = &world->threads[(uint32_t)word_at(fields, 2) - FIRST_TID];
		uint64_t time = word_at(fields, 3), period = word_at(fields, 4);
		bool is_blocked = word_at(fields, 1) != PREEMPTED_FRAME;
		thread->written[is_blocked ? STATE_BLOCKED : STATE_PREEMPTED] += period;
		assert_true(time >= world->promised);
		assert_true(!cause.time || cause.time == time);
		if (is_blocked)
			add_cause(thread, cause, period);
		cause = (struct wait_cause){ 0 };
		latest = MAX(latest, time);
		assert_true(spans.count || VECTOR_PUSH(&spans, (struct time_span){ time - period, time, period }));
		assert_true(!is_blocked || VECTOR_APPEND(&thread->blocked, spans.items, spans.count));
		spans.count = 0;
	}
	world->promised = world->latest;
	world->latest = latest;
	VECTOR_RELEASE(&spans);
}

/// Each step of a pass may come long after the one before.
static uint64_t run_pass(struct world *world, uint64_t now, bool is_last)
{
	unsigned most_bits = 20 + next_random(&world->seed) % 10;
	for (struct thread *thread = world->threads; thread < world->threads + world->count; thread++)
		drain(world, thread, now);
	uint64_t cut = is_last ? now : MIN(now + any_length(&world->seed, most_bits), END);
	bool ticks = is_last || next_random(&world->seed) % 3 == 0;
	for (struct thread *thread = world->threads; thread < world->threads + world->count; thread++) {
		if (!thread->told_end && (thread->told_end = thread->ended <= now)) {
			if (!world->is_traced)
				read_counts(world, thread, thread->ended - 1, 0);
			tell(world, thread, (struct wait_note){ thread->ended, WAIT_NOTE_ENDED });
		}
		if (!world->is_traced && !thread->told_end && (is_last || next_random(&world->seed) % 2))
			read_counts(world, thread, MIN(cut, thread->ended - 1), 0);
		FOR_EACH(turn, &thread->turns)
			if (world->is_traced && ticks && turn->left < cut && cut < turn->returned)
				tell(world, thread, note_of_turn(turn, WAIT_NOTE_WAITING, cut));
	}
	if (ticks)
		tell(world, NULL, (struct wait_note){ cut, is_last ? WAIT_NOTE_CUT : WAIT_NOTE_TICK });
	now = MIN(cut + any_length(&world->seed, most_bits), END);
	tell(world, NULL, (struct wait_note){ now, WAIT_NOTE_DRAINED });
	// The last pass follows those that have reached the end at once, and may be in their round.
	if (is_last || (now < END && next_random(&world->seed) % 2)) {
		const struct text *records = &world->round;
		assert_ok(wait_ledger_take_round(world->ledger, &records));
		take_output(world, records);
		world->round.count = 0;
	}
	return MIN(now + any_length(&world->seed, most_bits), END);
}

static void check_thread(const struct world *world, const struct thread *thread, uint64_t seed)
{
	uint64_t truth[STATES], life = MIN(thread->ended, END) - thread->born;
	// Without wake-ups, a thread that is in a queue at the end cannot be told from one that sleeps.
	true_times(thread, END, false, truth);
	FOR_EACH(turn, &thread->turns) {
		if (!world->is_traced && turn->left < turn->woken && turn->woken < END && END < turn->returned) {
			truth[STATE_BLOCKED] += END - turn->woken;
			truth[STATE_PREEMPTED] -= END - turn->woken;
		}
	}
	// Its last records come a nanosecond before its end.
	assert_in_range(thread->written[0] + thread->written[1] + thread->written[2], life - 1, life);
	// Sharing out counts rounds each part down.
	uint64_t slack = world->is_traced ? 1 : thread->turns.count + 1;
	for (enum thread_state state = STATE_RUNNING; state <= STATE_PREEMPTED; state++)
		if (thread->written[state] + slack < truth[state] || thread->written[state] > truth[state] + slack)
			fail_msg("seed %" PRIu64 ": %s for %" PRIu64 " ns, but %" PRIu64 " were written", seed,
				 thread_state_name(state), truth[state], thread->written[state]);
	FOR_EACH(turn, &thread->turns) {
		bool is_placed = !world->is_traced || turn->woken - turn->left < EXACT_WAIT_NS || turn->woken > END;
		FOR_EACH(span, &thread->blocked)
			is_placed |= span->start == turn->left && span->end == turn->woken;
		assert_true(is_placed);
	}
}

static void check_causes(const struct world *world, const struct thread *thread)
{
	uint64_t on[OBJECTS + 1] = { 0 }, count = 0, longest = 0;
	FOR_EACH(turn, &thread->turns) {
		uint64_t length = MIN(turn->woken, END) - MIN(turn->left, END);
		on[object_of(turn)] += length;
		count += length > 0;
		longest = MAX(longest, length);
	}
	assert_int_equal(thread->on[0], 0);
	if (!world->is_traced)
		return;
	assert_memory_equal(thread->on, on, sizeof(on));
	assert_int_equal(thread->lengths, count);
	assert_int_equal(thread->longest, longest);
}

static void check_world(uint64_t seed, bool is_traced)
{
	struct world world = { seed, is_traced };
	const struct ledger_rules rules = { .least_ns_apart = seed % 2 ? 500 * NS_PER_MS : 20 * NS_PER_MS,
					    .is_traced = is_traced,
					    .has_counts = !is_traced,
					    .follows_births = true };
	const struct event_layouts layouts = { 0 };
	assert_ok(wait_ledger_new(&layouts, &rules, &world.ledger));
	world.count = 1 + next_random(&world.seed) % MOST_THREADS;
	for (size_t i = 0; i < world.count; i++)
		invent_thread(&world.seed, &world.threads[i]);
	tell(&world, NULL, (struct wait_note){ START, WAIT_NOTE_ON });
	for (uint64_t now = START; now < END;)
		now = run_pass(&world, now, false);
	run_pass(&world, END, true);
	for (struct thread *thread = world.threads; thread < world.threads + world.count; thread++) {
		check_thread(&world, thread, seed);
		check_causes(&world, thread);
		VECTOR_RELEASE(&thread->turns);
		VECTOR_RELEASE(&thread->blocked);
	}
	text_release(&world.round);
	wait_ledger_free(world.ledger);
}

static void traced_waits_add_up_and_keep_their_places_whenever_the_recorder_runs(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		check_world(seed, true);
}

static void switches_and_counts_add_up_whenever_the_recorder_runs(void **state)
{
	for (uint64_t seed = 1; seed <= SEEDS; seed++)
		check_world(seed, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(traced_waits_add_up_and_keep_their_places_whenever_the_recorder_runs),
		cmocka_unit_test(switches_and_counts_add_up_whenever_the_recorder_runs),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
