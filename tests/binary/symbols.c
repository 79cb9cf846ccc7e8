#include "binary/symbols.h"
#include "base/file.h"
#include "binary/jit/jit_map.h"
#include "binary/kernel/kallsyms.h"
#include "binary/lines.h"
#include "unit.h"

#include <stdio.h>
#include <sys/mman.h>

/// A path at which TEXT can be read, until the next call.
static const char *file_with(const char *text)
{
	static int fd = -1;
	static char path[32];
	auto_close(&fd);
	fd = memfd_create("symbols", 0);
	assert_ok(file_write(fd, text, strlen(text), "symbols"));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return path;
}

static const char *name_at(const struct symbols *symbols, uint64_t offset)
{
	const struct symbol *symbol = symbols_at(symbols, offset);
	return symbol ? symbol->raw_name : "-";
}

static void assert_winner(const char *winner, struct symbol_draft first, struct symbol_draft second)
{
	SCOPED(symbols) symbols = { 0 };
	assert_true(symbols_add(&symbols, first) && symbols_add(&symbols, second));
	assert_ok(symbols_settle(&symbols));
	assert_ok(symbols_seal(&symbols));
	assert_string_equal(name_at(&symbols, 16), winner);
}

#define ALIAS(name, traits) ((struct symbol_draft){ 16, 32, name, traits })

static void one_alias_is_kept_by_perfs_rules(void **state)
{
	assert_winner("b", ALIAS("aaa", SYMBOL_SIZELESS | SYMBOL_GLOBAL), ALIAS("b", SYMBOL_WEAK));
	assert_winner("b", ALIAS("aaa", SYMBOL_UNTYPED | SYMBOL_GLOBAL), ALIAS("b", SYMBOL_WEAK));
	assert_winner("b", ALIAS("aaa", SYMBOL_WEAK), ALIAS("b", 0));
	assert_winner("__b", ALIAS("aaa", 0), ALIAS("__b", SYMBOL_GLOBAL));
	assert_winner("b", ALIAS("_aaa", 0), ALIAS("b", 0));
	assert_winner("bb", ALIAS("a", 0), ALIAS("bb", 0));
	assert_winner("sys_a", ALIAS("SyS_a", 0), ALIAS("sys_a", 0));
	assert_winner("a", ALIAS("a", 0), ALIAS("b", 0));
	// It is the shown names that are compared: f and long.
	assert_winner("_Z4longv", ALIAS("_Z1fiiiiiiii", 0), ALIAS("_Z4longv", 0));
}

static void the_latest_of_overlapping_symbols_wins(void **state)
{
	uint64_t seed = 1;
	for (int round = 0; round < 300; round++) {
		SCOPED(symbols) symbols = { 0 };
		int owners[600];
		memset(owners, -1, sizeof(owners));
		uint64_t base = round % 2 ? 0xffffffffffff0000 : 0x3ff00;
		for (int i = 0; i < round % 50; i++) {
			uint64_t start = next_random(&seed) % 500, end = start + next_random(&seed) % 100;
			assert_true(symbols_add(&symbols, (struct symbol_draft){ base + start, base + end, "" }));
			while (start < end)
				owners[start++] = i;
		}
		assert_ok(symbols_seal(&symbols));
		for (size_t at = 0; at < COUNT_OF(owners); at++)
			assert_ptr_equal(symbols_at(&symbols, base + at),
					 owners[at] < 0 ? NULL : &symbols.items[owners[at]].symbol);
	}
}

static void settling_sorts_any_addresses(void **state)
{
	uint64_t seed = 2, starts[5000];
	SCOPED(symbols) symbols = { 0 };
	for (size_t i = 0; i < COUNT_OF(starts); i++) {
		starts[i] = next_random(&seed) << 24 ^ next_random(&seed);
		assert_true(symbols_add(&symbols, (struct symbol_draft){ starts[i], starts[i] + 1, "" }));
		if (i == 3000)
			assert_ok(symbols_settle(&symbols));
	}
	assert_ok(symbols_settle(&symbols));
	assert_ok(symbols_seal(&symbols));
	assert_int_equal(symbols.spans.count, 0);
	for (size_t i = 0; i < COUNT_OF(starts); i++)
		assert_int_equal(symbols_at(&symbols, starts[i])->start, starts[i]);
}

static void symbols_far_from_the_rest_are_found_as_a_plain_search_finds_them(void **state)
{
	const uint64_t clusters[] = { 0, BIT(32) - 4000, 0xffffffff81000000, UINT64_MAX - 40000 };
	uint64_t seed = 3;
	for (size_t round = 0; round < 64; round++) {
		SCOPED(symbols) symbols = { 0 };
		for (size_t i = 0; i < COUNT_OF(clusters); i++) {
			uint64_t end = clusters[i];
			for (size_t left = i == round % 4 ? 8 * round : next_random(&seed) % 4; left; left--) {
				uint64_t start = end + next_random(&seed) % 3;
				end = start + 1 + next_random(&seed) % 60;
				assert_true(symbols_add(&symbols, (struct symbol_draft){ start, end, "" }));
			}
		}
		assert_ok(symbols_seal(&symbols));
		FOR_EACH(slot, &symbols) {
			const struct symbol *own = &slot->symbol;
			const struct symbols *tables[] = { &symbols, &symbols, &symbols, &symbols };
			struct symbol_query queries[] = { { NULL, own->start - 1 },
							  { NULL, own->start },
							  { NULL, own->end - 1 },
							  { NULL, own->end } };
			symbols_answer(tables, queries, COUNT_OF(queries));
			for (const struct symbol_query *query = queries; query < queries + COUNT_OF(queries); query++) {
				const struct symbol *expected = NULL;
				FOR_EACH(other, &symbols)
					if (other->symbol.start <= query->offset && query->offset < other->symbol.end)
						expected = &other->symbol;
				assert_ptr_equal(query->symbol, expected);
				assert_ptr_equal(symbols_at(&symbols, query->offset), expected);
			}
		}
	}
}

static void kallsyms_follows_perfs_rules(void **state)
{
	SCOPED(kallsyms) list = { 0 };
	assert_ok(kallsyms_read(file_with("0000000000000000 A fixed_percpu_data\n"
					  "ffffffff81000000 T _text\n"
					  "ffffffff81000000 T _stext\n"
					  "ffffffff81000000 t last_listed\n"
					  "ffffffff81000010 t $x\n"
					  "ffffffff81000020 t .Llabel\n"
					  "ffffffff81000030 R read_only\n"
					  "ffffffff81000100 W weak\n"
					  "ffffffff81000210 b last\n"
					  "ffffffffc0002040 t later\t[one]\n"
					  "ffffffffc0001000 t other\t[two]\n"
					  "ffffffffc0002010 T earlier\t[one]\n"
					  "ffffffffc0000000 d data\t[one]\n"),
				NULL, &list));
	assert_int_equal(kallsyms_reference(&list, "_text"), 0xffffffff81000000);
	assert_string_equal(name_at(&list.core, 0), "-");
	assert_string_equal(name_at(&list.core, 0xffffffff810000ff), "last_listed");
	assert_string_equal(name_at(&list.core, 0xffffffff81000100), "weak");
	assert_string_equal(name_at(&list.core, 0xffffffff81001fff), "last");
	assert_string_equal(name_at(&list.core, 0xffffffff81002000), "-");
	assert_string_equal(name_at(&list.core, 0xffffffffc0002040), "-");

	SCOPED(symbols) module = { 0 };
	assert_int_equal(kallsyms_module_start(&list, "[one]"), 0xffffffffc0002000);
	assert_int_equal(kallsyms_module_start(&list, "[on]"), 0);
	assert_ok(kallsyms_module_symbols(&list, "[one]", 0x10000, &module));
	assert_string_equal(name_at(&module, 0xffffffffc001203f), "earlier");
	assert_string_equal(name_at(&module, 0xffffffffc0012040), "later");
	assert_string_equal(name_at(&module, 0xffffffffc0011000), "-");
}

static void a_list_without_addresses_is_refused(void **state)
{
	SCOPED(kallsyms) hidden = { 0 }, foreign = { 0 };
	assert_fails_with(kallsyms_read(file_with("0000000000000000 T _text\n00000000 t a\n"), NULL, &hidden),
			  "hidden");
	assert_fails_with(kallsyms_read(file_with("root:x:0:0\n"), NULL, &foreign), "ADDRESS TYPE NAME");
}

static void a_cancelled_read_stops(void **state)
{
	SCOPED(kallsyms) list = { 0 };
	atomic_bool cancelled = true;
	assert_fails_with(kallsyms_read(file_with("1000 T a\n"), &cancelled, &list), "no longer wanted");
}

static void a_line_past_the_limit_is_cut_and_the_next_is_read(void **state)
{
	SCOPED(text) map = { 0 };
	text_put(&map, "1000 10 ");
	text_repeat(&map, 'a', 5L * MOST_LINE_BYTES);
	text_put(&map, "\n2000 10 next\n");
	SCOPED(symbols) symbols = { 0 };
	size_t bad_lines;
	SCOPED(file_part) part = NO_PART;
	assert_ok(file_part_open(file_with(text_string(&map)), &part));
	assert_ok(jit_map_read(&part, "map", NULL, &symbols, &bad_lines));
	assert_int_equal(bad_lines, 0);
	assert_int_equal(strlen(name_at(&symbols, 0x1000)), MOST_LINE_BYTES - strlen("1000 10 "));
	assert_string_equal(name_at(&symbols, 0x2000), "next");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_alias_is_kept_by_perfs_rules),
		cmocka_unit_test(the_latest_of_overlapping_symbols_wins),
		cmocka_unit_test(settling_sorts_any_addresses),
		cmocka_unit_test(symbols_far_from_the_rest_are_found_as_a_plain_search_finds_them),
		cmocka_unit_test(kallsyms_follows_perfs_rules),
		cmocka_unit_test(a_list_without_addresses_is_refused),
		cmocka_unit_test(a_cancelled_read_stops),
		cmocka_unit_test(a_line_past_the_limit_is_cut_and_the_next_is_read),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
