#include "profile/rows/classes.h"

/// For the half of a subject that its keys do not look at.
static const struct context_key no_context;
static const struct frame no_frame;

static bool same_keys(const struct columns *keys, const struct subject *a, const struct subject *b)
{
	for (size_t i = 0; i < keys->count; i++) {
		struct key_value first = key_value(keys->items[i], a), second = key_value(keys->items[i], b);
		if (first.number != second.number || first.name != second.name)
			return false;
	}
	return true;
}

/// TABLES gives each event's table, if the subject is a context.
static inline uint64_t hash_subject(const struct columns *keys, const struct subject *subject, const uint32_t *tables)
{
	uint64_t hash = tables ? tables[subject->context->event] : 0;
	for (size_t i = 0; i < keys->count; i++) {
		struct key_value value = key_value(keys->items[i], subject);
		hash = hash_mix(hash + value.number * 0x2545f4914f6cdd1dULL, value.name);
	}
	return hash;
}

static inline uint32_t classify_hashed(struct classes *classes, struct subject subject, const uint32_t *tables,
				       uint32_t hash)
{
	uint32_t found =
		TABLE_FIND(&classes->table, hash, at,
			   (!tables || tables[subject.context->event] == tables[classes->items[at].context->event]) &&
				   same_keys(&classes->keys, &subject, &classes->items[at]));
	if (found != TABLE_NONE)
		return found;
	if (!SET_RESERVE(classes, 1))
		return NO_INDEX;
	table_place(&classes->table, hash, classes->count);
	classes->items[classes->count] = subject;
	return classes->count++;
}

static uint32_t classify(struct classes *classes, struct subject subject, const uint32_t *tables)
{
	return classify_hashed(classes, subject, tables, hash_subject(&classes->keys, &subject, tables));
}

static struct stint_error *classify_frames(const struct profile *profile, bool in_chains, struct classification *out)
{
	enum {
		AHEAD = 16
	};
	const struct frame *frames = profile->frames.items;
	const size_t count = profile->frames.count;
	struct classes *classes = &out->frames;
	uint32_t *as_leaf = out->as_leaf = malloc((2 * count + 1) * sizeof(uint32_t));
	TRY_ALLOC(as_leaf && SET_RESERVE(classes, count + 1));
	uint32_t *in_chain = out->in_chain = as_leaf + count;
	// The hashes wait where the classes will be.
	for (size_t i = 0; i < count; i++)
		as_leaf[i] = hash_subject(&classes->keys,
					  &(struct subject){ &no_context, &frames[i], .by_path = out->by_path }, NULL);
	for (size_t i = 0; i < count; i++) {
		table_prefetch(&classes->table, as_leaf[MIN(i + AHEAD, count - 1)]);
		struct subject subject = { &no_context, &frames[i], .by_path = out->by_path };
		as_leaf[i] = classify_hashed(classes, subject, NULL, as_leaf[i]);
		subject.in_chain = in_chains && !frames[i].symbol && frames[i].key.address != frames[i].key.offset;
		in_chain[i] = subject.in_chain ? classify(classes, subject, NULL) : as_leaf[i];
		TRY_ALLOC(as_leaf[i] != NO_INDEX && in_chain[i] != NO_INDEX);
	}
	table_release(&classes->table);
	return NULL;
}

/// A row of a thread or process shows the last name of its main thread.
static bool names_better(const struct context *a, const struct context *b)
{
	int order = COMPARE(a->key.tid == a->key.pid, b->key.tid == b->key.pid);
	order = order ? order : COMPARE(a->last_seen, b->last_seen);
	return order ? order > 0 : a->key.tid < b->key.tid;
}

struct stint_error *classify_profile(const struct profile *profile, const struct columns *columns,
				     const uint32_t *tables, bool in_chains, struct classification *out)
{
	for (size_t i = 0; i < columns->count; i++)
		if (!is_measure(columns->items[i]))
			columns_add(columns->items[i]->of_frame ? &out->frames.keys : &out->contexts.keys,
				    columns->items[i]);
	TRY_ALLOC(out->of_context = calloc(profile->contexts.count + 1, sizeof(uint32_t)));
	FOR_EACH(context, &profile->contexts) {
		uint32_t class = classify(
			&out->contexts, (struct subject){ &context->key, &no_frame, .by_path = out->by_path }, tables);
		TRY_ALLOC(class != NO_INDEX);
		out->of_context[context - profile->contexts.items] = class;
		struct subject *chosen = &out->contexts.items[class];
		if (names_better(context, (const struct context *)chosen->context))
			chosen->context = &context->key;
	}
	return classify_frames(profile, in_chains, out);
}

void classification_release(struct classification *classification)
{
	SET_RELEASE(&classification->contexts);
	SET_RELEASE(&classification->frames);
	free(classification->of_context);
	free(classification->as_leaf);
}
