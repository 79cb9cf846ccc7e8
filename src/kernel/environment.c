#include "kernel/environment.h"

#include <stdio.h>
#include <unistd.h>

/// NAME may go on with "=VALUE".
static char **find(const struct environment *environment, const char *name)
{
	size_t length = strcspn(name, "=");
	FOR_EACH(variable, environment)
		if (!strncmp(*variable, name, length) && (*variable)[length] == '=')
			return variable;
	return NULL;
}

const char *environment_get(const struct environment *environment, const char *name)
{
	char **variable = find(environment, name);
	return variable ? *variable + strlen(name) + 1 : getenv(name);
}

struct stint_error *environment_set(struct environment *environment, const char *name, const char *value)
{
	char *made;
	TRY_ALLOC(asprintf(&made, "%s=%s", name, value) >= 0);
	char **variable = find(environment, name) ?: VECTOR_ADD(environment);
	if (!variable) {
		free(made);
		return error_no_memory();
	}
	free(*variable);
	*variable = made;
	return NULL;
}

struct stint_error *environment_prepend(struct environment *environment, const char *name, const char *piece,
					char separator)
{
	const char *rest = environment_get(environment, name);
	if (!rest || !*rest)
		return environment_set(environment, name, piece);
	char *made;
	TRY_ALLOC(asprintf(&made, "%s%c%s", piece, separator, rest) >= 0);
	AUTO_FREE char *value = made;
	return environment_set(environment, name, value);
}

char **environment_whole(const struct environment *environment)
{
	size_t ours = 0, count = 0;
	while (environ && environ[ours])
		ours++;
	char **all = calloc(ours + environment->count + 1, sizeof(*all));
	if (!all)
		return NULL;
	for (size_t i = 0; i < ours; i++)
		if (!find(environment, environ[i]))
			all[count++] = environ[i];
	FOR_EACH(variable, environment)
		all[count++] = *variable;
	return all;
}

void environment_release(struct environment *environment)
{
	FOR_EACH(variable, environment)
		free(*variable);
	VECTOR_RELEASE(environment);
}
