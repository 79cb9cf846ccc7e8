#include "analysis/lock/lock_types.h"

static const char mutex[] = "mutex";

static const struct lock_type types[LOCK_FLAGS + 1] = {
	[0] = { "semaphore", "semaphore" },
	[LOCK_SPINS] = { "spinlock", "spinlock" },
	[LOCK_SPINS | LOCK_READ] = { "rwlock:R", "rwlock" },
	[LOCK_SPINS | LOCK_WRITE] = { "rwlock:W", "rwlock" },
	[LOCK_READ] = { "rwsem:R", "rwsem" },
	[LOCK_WRITE] = { "rwsem:W", "rwsem" },
	[LOCK_REAL_TIME] = { "rt-mutex", "rt-mutex" },
	[LOCK_REAL_TIME | LOCK_READ] = { "rwlock-rt:R", "rwlock-rt" },
	[LOCK_REAL_TIME | LOCK_WRITE] = { "rwlock-rt:W", "rwlock-rt" },
	[LOCK_PER_CPU | LOCK_READ] = { "pcpu-sem:R", "percpu-rwsem" },
	[LOCK_PER_CPU | LOCK_WRITE] = { "pcpu-sem:W", "percpu-rwsem" },
	[LOCK_MUTEX] = { mutex, mutex },
	[LOCK_MUTEX | LOCK_SPINS] = { mutex, mutex },
};

struct lock_type lock_type_of(uint64_t flags)
{
	return flags < COUNT_OF(types) && types[flags].name ? types[flags] : (struct lock_type){ "unknown", "unknown" };
}

static bool is_called(const struct lock_type *type, const char *word)
{
	size_t stem = strcspn(type->name, ":");
	return !strcasecmp(word, type->name) || !strcasecmp(word, type->lock_name) ||
	       (strlen(word) == stem && !strncasecmp(word, type->name, stem));
}

struct stint_error *parse_lock_types(const struct flag_use *use, void *field)
{
	SCOPED(word_list) words = { 0 };
	TRY(parse_words(use, &words));
	FOR_EACH(word, &words) {
		uint64_t meant = strcasecmp(*word, "mutex-spin") ? 0 : BIT(LOCK_MUTEX | LOCK_SPINS);
		for (size_t flags = 0; flags < COUNT_OF(types); flags++)
			meant |= types[flags].name && is_called(&types[flags], *word) ? BIT(flags) : 0;
		if (!meant)
			return error_cure(error_new(STINT_ERROR_USAGE, "there is no type of lock '%s'", *word),
					  "Use spinlock, mutex, rt-mutex, semaphore, rwsem, rwlock, rwlock-rt or "
					  "pcpu-sem. The last four take :R or :W.");
		*(uint64_t *)field |= meant;
	}
	return words.count ? NULL : error_new(STINT_ERROR_USAGE, "the list is empty");
}
