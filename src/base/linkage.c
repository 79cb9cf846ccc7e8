#include "base/linkage.h"

#include "base/packed.h"

#include <dlfcn.h>
#include <pwd.h>

bool linkage_is_static(void)
{
	return false;
}

void *linkage_find(const char *library, const char *name)
{
	// Some keep state between uses, and some have libraries of their own that do not survive being unloaded.
	void *loaded = dlopen(library, RTLD_NOW | RTLD_NODELETE);
	if (!loaded)
		return NULL;
	void *found = dlsym(loaded, name);
	dlclose(loaded);
	return found;
}

bool linkage_find_user(const char *name, uid_t *user)
{
	struct passwd entry, *found = NULL;
	char strings[4096];
	if (getpwnam_r(name, &entry, strings, sizeof(strings), &found) || !found)
		return false;
	*user = found->pw_uid;
	return true;
}

void text_notices(struct text *out)
{
	static const uint8_t copyright[] = {
#include "base/copyright.h"
	};
	text_unpacked(out, copyright, sizeof(copyright));
}
