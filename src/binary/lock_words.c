#include "binary/lock_words.h"

#include <ctype.h>

static bool has_word(const char *name, const char *word)
{
	for (const char *at = name; (at = strcasestr(at, word)); at++)
		if ((at == name || !isalpha((uint8_t)at[-1]) || isupper((uint8_t)*at)) &&
		    !islower((uint8_t)at[strlen(word)]))
			return true;
	return false;
}

bool has_any_word(const char *name, const char *const *words)
{
	while (*words && !has_word(name, *words))
		words++;
	return *words;
}

bool speaks_of_lock(const char *function)
{
	return has_any_word(function, WORDS("lock", "mutex", "rwlock", "rwmutex", "spinlock", "flock", "lockf",
					    "ObjectMonitor::enter"));
}

bool speaks_of_condition(const char *function)
{
	return has_any_word(function, WORDS("cond", "condvar", "condition", "barrier", "join", "clockjoin", "timedjoin",
					    "park", "notesleep"));
}

bool speaks_of_semaphore(const char *function)
{
	return has_word(function, "sem");
}
