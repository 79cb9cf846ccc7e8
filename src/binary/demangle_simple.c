#include "binary/demangle_simple.h"

#include "base/words.h"

#include <ctype.h>

bool demangle_ocaml(const char *name, struct text *out)
{
	if (!starts_with(name, "caml") || !isupper((uint8_t)name[strlen("caml")]))
		return false;
	for (const char *at = name + strlen("caml"); *at; at++) {
		char escaped = 0;
		if (*at == '$' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2]))
			escaped = (char)strtoul((char[]){ at[1], at[2], '\0' }, NULL, 16);
		if (escaped) {
			text_char(out, escaped);
			at += 2;
		} else if (starts_with(at, "__")) {
			text_char(out, '.');
			at++;
		} else {
			text_char(out, *at);
		}
	}
	return true;
}

/// Appends the type at the start of DESCRIPTOR, and gives what follows it, or NULL.
static const char *take_java_type(const char *descriptor, struct text *out)
{
	static const char letters[] = "BCDFIJSVZ";
	static const char *const words[] = { "byte", "char",  "double", "float",  "int",
					     "long", "short", "void",	"boolean" };
	size_t dimensions = strspn(descriptor, "[");
	const char *at = descriptor + dimensions, *letter = *at ? strchr(letters, *at) : NULL;
	if (letter) {
		text_put(out, words[letter - letters]);
	} else if (*at == 'L' && strchr(at, ';')) {
		while (*++at != ';')
			text_char(out, (char)(*at == '/' ? '.' : *at));
	} else {
		return NULL;
	}
	while (dimensions--)
		text_put(out, "[]");
	return at + 1;
}

bool demangle_java(const char *name, struct text *out)
{
	const char *at = *name == 'L' ? take_java_type(name, out) : NULL, *open = at ? strchr(at, '(') : NULL;
	if (!open || open == at)
		return false;
	// As perf has it, a constructor follows its class with no dot.
	text_put(out, *at == '<' ? "" : ".");
	text_bytes(out, at, open + 1 - at);
	for (at = open + 1; at && *at != ')';) {
		text_put(out, at == open + 1 ? "" : ", ");
		at = take_java_type(at, out);
	}
	text_char(out, ')');
	size_t shown = out->count;
	at = at ? take_java_type(at + 1, out) : NULL;
	out->count = shown;
	return at && !*at;
}
