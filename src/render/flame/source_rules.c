#include "render/flame/source_rules.h"

#include "base/privacy.h"
#include "base/words.h"

enum {
	/// Whoever knows so much of a build id has had the binary.
	UNGUESSABLE_BYTES = 8
};

static bool lies_under(const char *real, const char *folder)
{
	AUTO_FREE char *root = folder ? realpath(folder, NULL) : NULL;
	return root && starts_with(real, root) && (real[strlen(root)] == '/' || !root[1]);
}

static bool is_named_as_source(const char *path)
{
	static const char *const endings[] = { "c",   "h",     "cc", "hh",  "cpp",  "hpp", "cxx",   "hxx", "inc",
					       "inl", "tcc",   "s",  "asm", "rs",   "go",  "zig",   "d",   "f",
					       "f90", "swift", "py", "pyx", "java", "kt",  "scala", "js" };
	const char *dot = strrchr(basename(path), '.');
	for (size_t i = 0; dot && i < COUNT_OF(endings); i++)
		if (!strcasecmp(dot + 1, endings[i]))
			return true;
	return false;
}

static bool is_allowed(const struct source_rules *rules, const char *real)
{
	FOR_EACH(folder, rules->folders)
		if (lies_under(real, *folder))
			return true;
	if (lies_under(real, rules->prefix))
		return true;
	// Even a recording of one's own has what other users' programs say of themselves.
	struct stat status;
	if (rules->is_own)
		return is_named_as_source(real) || (!stat(real, &status) && status.st_mode & S_IROTH);
	return (starts_with(real, "/usr/include/") || starts_with(real, "/usr/lib/")) &&
	       privacy_allowed_mode(real, "/", (gid_t)-1) & S_IROTH;
}

struct stint_error *source_rules_check(const void *context, const char *path)
{
	const struct source_rules *rules = context;
	AUTO_FREE char *real = realpath(path, NULL);
	if (real ? is_allowed(rules, real) : rules->is_own)
		return NULL;
	return error_new(STINT_ERROR_DENIED, "%s",
			 rules->is_own ? "it is private, and not named as source is"
				       : "the recording is not known to have been made here");
}

bool source_rules_allow_code(const struct source_rules *rules, const struct binary *binary)
{
	const struct binary_identity *identity = binary_identity(binary);
	if (rules->is_own || (identity->kind == BINARY_FILE && identity->build_id.size >= UNGUESSABLE_BYTES))
		return true;
	AUTO_FREE char *real = identity->kind == BINARY_FILE ? realpath(identity->path, NULL) : NULL;
	return real && is_allowed(rules, real);
}
