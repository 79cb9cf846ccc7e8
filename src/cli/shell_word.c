#include "cli/shell_word.h"

void text_shell_word(struct text *out, const char *word)
{
	bool plain = !word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./+-")];
	SCOPED(text) quoted = { 0 };
	for (const char *at = word; *at; at++)
		*at == '\'' ? text_put(&quoted, "'\\''") : text_char(&quoted, *at);
	text_put(out, plain ? "" : "'");
	text_name(out, text_string(&quoted), 0);
	text_put(out, plain ? "" : "'");
}
