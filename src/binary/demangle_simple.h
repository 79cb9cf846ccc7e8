// The manglings that need no library. Each appends to OUT, and gives false if NAME is not of its form.
#pragma once

#include "base/text.h"

/// camlShop__Cart__total_17 is Shop.Cart.total_17.
MUST_USE bool demangle_ocaml(const char *name, struct text *out);

/// A JVM's agents write Ljava/lang/String;indexOf(II)I for java.lang.String.indexOf(int, int).
MUST_USE bool demangle_java(const char *name, struct text *out);
