// base/linkage.h for the static file, in which every library is linked. Of those that are otherwise loaded, it lacks
// only libdebuginfod, which would bring an HTTP client, TLS and name resolution.
#include "base/linkage.h"

#include "base/packed.h"
#include "binary/code/zydis.h"
#include "event/libpfm_functions.h"
#include "probe/debug.h"
#include "tui/curses_functions.h"

#include <pwd.h>
#include <stdio.h>

/// packaging/make-static gathers them.
extern const uint8_t carried_notices[];
extern const size_t carried_notices_size;

#define ENTRY(name) { #name, (void *)&(name) },
static const struct linked_name {
	const char *name;
	void *address;
} linked_names[] = {
#ifdef ZYDIS_LIBRARY
	ZYDIS_FUNCTIONS(ENTRY)
#endif
		LIBPFM_FUNCTIONS(ENTRY) LIBDW_FUNCTIONS(ENTRY) CURSES_FUNCTIONS(ENTRY) ENTRY(stdscr)
};

bool linkage_is_static(void)
{
	return true;
}

void *linkage_find(const char *library, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(linked_names); i++)
		if (!strcmp(linked_names[i].name, name))
			return linked_names[i].address;
	return NULL;
}

bool linkage_find_user(const char *name, uid_t *user)
{
	FILE *users = fopen("/etc/passwd", "re");
	if (!users)
		return false;
	struct passwd entry, *found = NULL;
	char strings[4096];
	while (!fgetpwent_r(users, &entry, strings, sizeof(strings), &found) && strcmp(found->pw_name, name) != 0)
		found = NULL;
	fclose(users);
	if (found)
		*user = found->pw_uid;
	return found;
}

void text_notices(struct text *out)
{
	text_unpacked(out, carried_notices, carried_notices_size);
}
