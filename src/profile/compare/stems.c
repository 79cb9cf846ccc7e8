#include "profile/compare/stems.h"

#include "profile/frame_kinds.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
	RUST_HASH_DIGITS = 16
};

static bool begins_suffix(const char *at)
{
	static const char numbered[][16] = { ".isra.", ".constprop.", ".part.", ".lto_priv.",
					     ".llvm.", ".__uniq.",    ".cold.", ".specialized." };
	for (size_t i = 0; i < COUNT_OF(numbered); i++)
		if (starts_with(at, numbered[i]) && strspn(at + strlen(numbered[i]), DIGITS))
			return true;
	// Left mangled, a hash of Rust's has its length before it.
	bool is_hash = (starts_with(at, "::h") || starts_with(at, "17h")) &&
		       strspn(at + strlen("::h"), DIGITS "abcdef") == RUST_HASH_DIGITS;
	return is_hash || !strcmp(at, ".cold") || starts_with(at, " [clone .");
}

void text_compiled_stem(struct text *out, const char *name)
{
	const char *end = name + (*name != '\0');
	while (*(end += strcspn(end, ".:1 ")) && !begins_suffix(end))
		end++;
	text_bytes(out, name, end - name);
}

/// V8 begins with a kind of code and a mark for the tier, as in JS:*f.
static const char *after_tier(const char *name)
{
	static const char kinds[][24] = { "JS:",   "LazyCompile:", "Function:", "InterpretedFunction:",
					  "Eval:", "Script:",	   "Baseline:" };
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		if (starts_with(name, kinds[i])) {
			name += strlen(kinds[i]);
			return name + strspn(name, "~^+*'");
		}
	}
	return name;
}

/// .NET ends with its tier, as in f()[QuickJitted], and V8 with a line and a column.
static const char *before_ending(const char *name)
{
	const char *end = name + strlen(name), *tier = strrchr(name, '[');
	if (tier && tier > name && tier[-1] == ')' && !strcmp(tier + 1 + strspn(tier + 1, LETTERS DIGITS "-"), "]"))
		return tier;
	for (const char *colon; (colon = memrchr(name, ':', end - name)); end = colon)
		if (colon + 1 == end || colon + 1 + strspn(colon + 1, DIGITS) != end)
			break;
	return end;
}

/// How much to pass over at AT, which is not the start: a path's folders, or what the JVM numbers its own classes by.
static size_t passing_length(const char *at, const char *end)
{
	if ((at[-1] == ' ' || at[-1] == ':') && (*at == '/' || starts_with(at, "./") || starts_with(at, "file:/"))) {
		const char *slash = memrchr(at, '/', end - at);
		return slash ? slash + 1 - at : 0;
	}
	if (strchr("/.+", *at) && starts_with(at + 1, "0x"))
		return strlen("/0x") + strspn(at + strlen("/0x"), HEX_DIGITS);
	return *at == '$' && strspn(at + 1, DIGITS) ? 1 + strspn(at + 1, DIGITS) : 0;
}

static void text_generated_stem(struct text *out, const char *name)
{
	const char *start = after_tier(name), *end = before_ending(start);
	size_t before = out->count;
	for (const char *at = start; at < end;) {
		size_t passed = at > start ? passing_length(at, end) : 0;
		if (!passed && (*at != ' ' || at > start))
			text_char(out, *at);
		at += MAX(passed, 1);
	}
	if (out->count == before)
		text_put(out, name);
}

void text_stem(struct text *out, const struct frame *frame)
{
	(is_generated(frame) ? text_generated_stem
			     : text_compiled_stem)(out, binary_symbol_name(frame->key.binary, frame->symbol));
}
