#include "binary/demangle.h"
#include "unit.h"

static void assert_shown(const char *name, enum name_style style, const char *expected)
{
	SCOPED(text) shown = { 0 };
	assert_string_equal(demangle(name, style, &shown) ? text_string(&shown) : name, expected);
}

static void parameters_and_versions_are_for_the_long_form(void **state)
{
	assert_shown("_ZN5shape4areaEi@@V_1", NAMES_SHORT, "shape::area");
	assert_shown("_ZN5shape4areaEi@@V_1", NAMES_LONG, "shape::area(int)@@V_1");
	assert_shown("_ZN5shape4areaEi@@V_1", NAMES_MANGLED, "_ZN5shape4areaEi@@V_1");
	assert_shown("_Znwm@plt", NAMES_SHORT, "operator new@plt");
}

static void rust_names_lose_their_hashes(void **state)
{
	assert_shown("_ZN4core3fmt5write17h0123456789abcdefE", NAMES_SHORT, "core::fmt::write");
	assert_shown("_ZN4core3fmt5write17h0123456789abcdefE.llvm.123", NAMES_SHORT, "core::fmt::write");
	assert_shown("_RNvNtCs1234_7mycrate3foo3bar", NAMES_SHORT, "mycrate::foo::bar");
}

/// The expected names are perf's, but that it drops the brackets after a class.
static void ocaml_java_and_static_constructors_are_read(void **state)
{
	static const char *const pairs[][2] = {
		{ "camlShop__Cart__total_17", "Shop.Cart.total_17" },
		{ "camlShop.total_17", "Shop.total_17" },
		{ "camlStdlib__anon_fn$5bstdlib$2eml$3a334$5d_1453", "Stdlib.anon_fn[stdlib.ml:334]_1453" },
		{ "camlShop__a___b$zz$2", "Shop.a._b$zz$2" },
		{ "Ljava/util/zip/ZipUtils;CENSIZ([BI)J", "java.util.zip.ZipUtils.CENSIZ(byte[], int)" },
		{ "Ljava/lang/Object;<init>()V", "java.lang.Object<init>()" },
		{ "LHot;spin([[IDFSC[Ljava/lang/String;)[I",
		  "Hot.spin(int[][], double, float, short, char, java.lang.String[])" },
		{ "LLib/List;Load(LList;)LList;", "Lib.List.Load(List)" },
		{ "_GLOBAL__I_main", "global constructors keyed to main" },
	};
	for (size_t i = 0; i < COUNT_OF(pairs); i++) {
		assert_shown(pairs[i][0], NAMES_SHORT, pairs[i][1]);
		assert_shown(pairs[i][0], NAMES_MANGLED, pairs[i][0]);
	}
	static const char *const plain[] = { "caml_apply2", "camlshop__x",	  "caml",     "Loop",
					     "Lfoo;",	    "LHot;spin",	  "LHot;a(I", "LHot;a(L)V",
					     "LHot;a(I)",   "_GLOBAL__sub_I_main" };
	for (size_t i = 0; i < COUNT_OF(plain); i++)
		assert_shown(plain[i], NAMES_SHORT, plain[i]);
}

static void what_is_not_mangled_stays(void **state)
{
	assert_shown("i", NAMES_LONG, "i");
	assert_shown("_Zebra", NAMES_SHORT, "_Zebra");
	assert_shown("_ZN5shape4are", NAMES_SHORT, "_ZN5shape4are");
	assert_shown("_Read", NAMES_SHORT, "_Read");
}

static void a_name_that_explodes_stays_mangled(void **state)
{
	// Each parameter is a pair of the one before.
	SCOPED(text) name = { 0 };
	text_put(&name, "_Z1f1AIiiE");
	for (const char *earlier = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *earlier; earlier++) {
		text_format(&name, "S_IS%c_S%c_E", *earlier, *earlier);
		if (*earlier == '0')
			assert_shown(text_string(&name), NAMES_LONG, "f(A<int, int>, A<A<int, int>, A<int, int> >)");
	}
	assert_shown(text_string(&name), NAMES_LONG, text_string(&name));
}

static void a_name_that_nests_too_deep_stays_mangled(void **state)
{
	for (ptrdiff_t depth = MOST_MANGLED_BYTES - 8; depth < 1000000; depth *= 10) {
		SCOPED(text) name = { 0 };
		text_put(&name, "_Z1f");
		text_repeat(&name, 'P', depth);
		text_put(&name, "i");
		assert_shown(text_string(&name), NAMES_LONG, text_string(&name));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(parameters_and_versions_are_for_the_long_form),
		cmocka_unit_test(rust_names_lose_their_hashes),
		cmocka_unit_test(ocaml_java_and_static_constructors_are_read),
		cmocka_unit_test(what_is_not_mangled_stays),
		cmocka_unit_test(a_name_that_explodes_stays_mangled),
		cmocka_unit_test(a_name_that_nests_too_deep_stays_mangled),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
