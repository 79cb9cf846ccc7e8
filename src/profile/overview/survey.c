#include "profile/overview/survey.h"

#include "profile/collect/collect.h"
#include "profile/keys/columns.h"
#include "profile/spread.h"
#include "stream/causes.h"

/// The bytes of `facts_key`. The lines are the timeline's.
struct sample_facts {
	const char *line, *waker_line;
	int32_t waker_pid, waker_tid;
	uint32_t waker_kind, object_kind;
	/// The waker's and then the object's, each with its NUL.
	char names[];
};

static uint64_t extract_facts(const struct column *key, const struct key_sample *sample, struct text *bytes)
{
	const struct observation *seen = sample->seen;
	struct sample_facts facts = { task_command_line(&seen->task, seen->moment) };
	const struct wait_cause *cause = window_cause(sample->window, seen);
	if (cause) {
		struct task waker = waker_task(sample->window, seen, &cause->waker);
		facts.waker_line = task_command_line(&waker, seen->moment);
		facts.waker_pid = cause->waker.pid;
		facts.waker_tid = cause->waker.tid;
		facts.waker_kind = cause->waker.kind;
		facts.object_kind = cause->object.kind;
	}
	text_bytes(bytes, &facts, sizeof(facts));
	text_waker(bytes, sample->window, seen);
	text_char(bytes, '\0');
	text_wait_object(bytes, sample->window, seen);
	text_char(bytes, '\0');
	return 0;
}

static const struct column facts_key = { .extract = extract_facts };

struct stint_error *overview_collect(struct stream *stream, const struct filter *filter, struct profile *profile)
{
	const struct columns columns = { { &facts_key, &waits_measure }, 2 };
	const struct collect_options options = {
		DETAIL_COMM | DETAIL_PROCESS | DETAIL_THREAD | DETAIL_STATE,
		SIZE_MAX,
		.columns = &columns,
		.filter = filter,
		.whole = WHOLE_IS_RUNNING,
	};
	return profile_collect(stream, &options, profile);
}

/// The waiters on a condition of glibc's take turns between two futexes, which share eight aligned bytes.
static const char *name_condition(struct text *out, const char *lock)
{
	const char *name = lock + strlen("lock "), *plus = strrchr(name, '+'), *number = plus ? plus + 1 : name;
	if (starts_with(number, "0x"))
		text_format(out, "condition %.*s0x%llx", (int)(number - name), name,
			    strtoull(number, NULL, 16) & ~7ULL);
	else
		text_format(out, "condition %s", name);
	return text_string(out);
}

static struct stint_error *add_cause(struct survey *survey, const struct sample_facts *facts, bool is_condition,
				     struct surveyed_pile *surveyed, struct activity_key *key)
{
	const char *object = facts->names + strlen(facts->names) + 1;
	key->object_kind = facts->object_kind;
	SCOPED(text) condition = { 0 };
	if (facts->object_kind == OBJECT_LOCK && is_condition && key->style == CALL_OF_LOOP)
		object = name_condition(&condition, object);
	TRY_ALLOC(!condition.failed);
	// A call is followed by its descriptors, which say nothing of a lock that is made of them.
	if (facts->object_kind == OBJECT_CALL && key->depth)
		object = strstr(object, ": ") && key->style != CALL_OF_LOCK ? strstr(object, ": ") + strlen(": ") : "";
	if (facts->object_kind == OBJECT_TIMER && key->depth && key->style != CALL_OF_LOCK)
		key->style = CALL_OF_SLEEP;
	bool is_sleep = key->style == CALL_OF_SLEEP;
	if (*object && !is_sleep)
		TRY_ALLOC(key->object = strings_intern(survey->teller.names, object, strlen(object)));
	if (is_sleep && facts->waker_kind == WAKER_TIMER)
		return NULL;
	surveyed->waker_kind = facts->waker_kind;
	surveyed->waker = (struct identity){ facts->names, facts->waker_line, facts->waker_pid, facts->waker_tid };
	return facts->waker_kind == WAKER_UNKNOWN ? NULL : cast_meet(survey->cast, &surveyed->waker);
}

static struct stint_error *count_waits(const struct profile *profile, const struct pile *pile, uint64_t *count)
{
	SCOPED(spread_sum) sum = { 0 };
	TRY_ALLOC(spread_sum_add_pile(&sum, profile, pile));
	FOR_EACH(group, &sum)
		*count += group->count;
	return NULL;
}

static struct stint_error *add_pile(struct survey *survey, const struct pile *pile, size_t room)
{
	const struct profile *profile = survey->teller.profile;
	const struct context_key *context = &profile->contexts.items[pile->key.context].key;
	const struct sample_facts *facts = key_trait(&facts_key, context).bytes;
	TRY_ALLOC(facts);
	char buffer[COMM_BUFFER_SIZE];
	struct activity_key key = {
		{ comm_or_tid(context->comm, context->tid, buffer), facts->line, context->pid, context->tid },
		.state = context->state,
	};
	TRY(cast_meet(survey->cast, &key.thread));
	cast_count_process(survey->cast, key.thread.pid);
	struct told_stack stack = { 0 };
	if (key.state != STATE_PREEMPTED)
		TRY(tell_stack(&survey->teller, pile, room, &stack));
	key.path = stack.path;
	struct surveyed_pile surveyed = { pile };
	if (key.state == STATE_BLOCKED) {
		key.depth = stack.depth;
		key.style = stack.style;
		TRY(add_cause(survey, facts, stack.is_condition, &surveyed, &key));
	}
	struct activity *activity = SET_ADD(&survey->activities, key);
	struct surveyed_thread *thread = SET_ADD(&survey->threads, context->tid);
	TRY_ALLOC(activity && thread);
	activity->nanoseconds += pile->sum.period;
	activity->nameless = stack.nameless;
	activity->truncated_ns += stack.is_truncated ? pile->sum.period : 0;
	if (key.state == STATE_BLOCKED)
		TRY(count_waits(profile, pile, &activity->count));
	if (key.state == STATE_BLOCKED && key.style != CALL_OF_SLEEP && surveyed.waker_kind == WAKER_UNKNOWN)
		activity->unexplained_ns += pile->sum.period;
	thread->state_ns[key.state] += pile->sum.period;
	surveyed.activity = activity - survey->activities.items;
	TRY_ALLOC(VECTOR_PUSH(&survey->piles, surveyed));
	return NULL;
}

struct stint_error *survey_take(struct survey *survey, const struct filter *filter, size_t running_room,
				size_t waiting_room)
{
	const struct profile *profile = survey->teller.profile;
	FOR_EACH(pile, &profile->piles) {
		const struct context_key *context = &profile->contexts.items[pile->key.context].key;
		const struct frame *leaf = &profile->frames.items[pile->key.leaf];
		if (filter_shows_context(filter, context) && filter_shows_place(filter, leaf->key.binary, leaf->symbol))
			TRY(add_pile(survey, pile, context->state == STATE_BLOCKED ? waiting_room : running_room));
	}
	return NULL;
}

void survey_release(struct survey *survey)
{
	path_teller_release(&survey->teller);
	SET_RELEASE(&survey->activities);
	VECTOR_RELEASE(&survey->piles);
	SET_RELEASE(&survey->threads);
}
