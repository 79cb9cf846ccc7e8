#include "binary/demangle.h"

#include "binary/demangle_simple.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1 // Or libiberty declares its own.
#include <libiberty/demangle.h>

typedef int demangler(const char *mangled, int options, demangle_callbackref append, void *context);

struct output {
	struct text *text;
	jmp_buf too_long;
};

static void append(const char *piece, size_t length, void *context)
{
	struct output *output = context;
	// Back references let a short name grow exponentially, and the demanglers have no other way to be stopped.
	if (output->text->count + length > MOST_DEMANGLED_BYTES)
		longjmp(output->too_long, 1);
	text_bytes(output->text, piece, length);
}

static bool try_demangler(demangler *run, const char *mangled, int options, struct text *text)
{
	struct output output = { .text = text };
	text->count = 0;
	if (setjmp(output.too_long))
		return false;
	return run(mangled, options, append, &output) && text->count;
}

bool demangle(const char *name, enum name_style style, struct text *out)
{
	if (style == NAMES_MANGLED || !looks_mangled(name))
		return false;
	// What follows is a symbol version, or "plt".
	size_t length = strcspn(name, "@");
	if (length > MOST_MANGLED_BYTES)
		return false;
	char mangled[MOST_MANGLED_BYTES + 1];
	memcpy(mangled, name, length);
	mangled[length] = '\0';

	int options = DMGL_NO_RECURSE_LIMIT | (style == NAMES_LONG ? DMGL_PARAMS | DMGL_ANSI : 0);
	out->count = 0;
	// Rust goes first, because its legacy names are valid C++ too.
	bool is_read = *mangled != '_' ? demangle_ocaml(mangled, out) || demangle_java(mangled, out)
				       : try_demangler(rust_demangle_callback, mangled, 0, out) ||
						 try_demangler(cplus_demangle_v3_callback, mangled, options, out);
	if (!is_read)
		return false;
	if (style == NAMES_LONG || !strcmp(name + length, "@plt"))
		text_put(out, name + length);
	return !out->failed;
}
