// Which files a page may quote. A page is passed on, and a recording can name any path.
#pragma once

#include "base/flag.h"
#include "binary/binary.h"

struct source_rules {
	/// The recording was made here: see perfdata/origin.h.
	bool is_own;
	/// Whatever lies under these is allowed, and so under the prefix, which may be NULL.
	const struct word_list *folders;
	const char *prefix;
};

/// For struct source_search. RULES is a struct source_rules. A refusal is STINT_ERROR_DENIED, and does not tell whether
/// the file exists.
MUST_USE struct stint_error *source_rules_check(const void *rules, const char *path);

bool source_rules_allow_code(const struct source_rules *rules, const struct binary *binary);
