// These name the code of this very program.
#include "base/file.h"
#include "base/workers.h"
#include "binary/binary.h"
#include "binary/elf/elf_symbols.h"
#include "binary/elf/file_id.h"
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>

#define SELF "/proc/self/exe"

int shape_area(int side) __asm__("_ZN5shape4areaEi");
int shape_area(int side)
{
	return side * side;
}

/// By the kernel's account.
static uint64_t offset_of_area(void)
{
	SCOPED(text) maps = { 0 };
	assert_ok(file_read_all("/proc/self/maps", 1 << 24, &maps));
	uint64_t address = (uintptr_t)shape_area;
	for (char *line = (char *)text_string(&maps); *line; line = strchr(line, '\n') + 1) {
		uint64_t start = strtoull(line, &line, 16), end = strtoull(line + 1, &line, 16);
		if (start <= address && address < end)
			return address - start + strtoull(line + strlen(" r-xp"), NULL, 16);
	}
	fail();
	return 0;
}

static struct binaries *new_store(void)
{
	struct binaries *store;
	assert_ok(binaries_new(&(struct binary_search){ 0 }, &store));
	return store;
}

static struct binary_identity identity_of(const char *path)
{
	struct binary_identity identity = { BINARY_FILE, path };
	assert_ok(build_id_of_path(path, &identity.build_id));
	return identity;
}

struct race {
	struct binaries *store;
	struct binary_identity identity;
	uint64_t offset;
	const struct symbol *symbols[64];
	const char *names[64];
};

static struct stint_error *look_up(void *context, size_t task, unsigned worker)
{
	struct race *race = context;
	struct binary_identity identity = race->identity;
	identity.inode_generation = task % 4;
	struct binary *binary = binaries_get(race->store, &identity);
	race->symbols[task] = binary_symbol_at(binary, race->offset);
	race->names[task] = race->symbols[task] ? binary_symbol_name(binary, race->symbols[task]) : "";
	return NULL;
}

static void threads_and_identities_share_one_table(void **state)
{
	OWNED(binaries) store = new_store();
	OWNED(workers) workers = NULL;
	struct race race = { store, identity_of(SELF), offset_of_area() };
	assert_ok(workers_new(8, &workers));
	assert_ok(workers_run(workers, COUNT_OF(race.names), look_up, &race));
	assert_string_equal(race.names[0], "shape::area");
	for (size_t i = 1; i < COUNT_OF(race.names); i++) {
		assert_ptr_equal(race.symbols[i], race.symbols[0]);
		assert_ptr_equal(race.names[i], race.names[0]);
	}
}

static void a_cancelled_store_gives_up_reading_the_kernel(void **state)
{
	OWNED(binaries) store = new_store();
	struct binary_identity kernel = { BINARY_KERNEL, "[kernel.kallsyms]", build_id_of_kernel() };
	struct binary *binary = binaries_get(store, &kernel);
	binaries_cancel(store);
	binary_preload(binary);
	assert_non_null(strstr(binary_trouble(binary).cause, "no longer wanted"));
}

static void short_names_are_perfs(void **state)
{
	const struct {
		enum binary_kind kind;
		const char *path, *name;
	} cases[] = {
		{ BINARY_FILE, "/usr/lib/libc.so.6", "libc.so.6" },
		{ BINARY_MODULE, "/lib/modules/6.1/kernel/kvm-amd.ko.xz", "[kvm_amd]" },
		{ BINARY_MODULE, "[ext4]", "[ext4]" },
		{ BINARY_JIT, "/tmp/perf-12.map", "[JIT] tid 12" },
		{ BINARY_KERNEL, "[kernel.kallsyms]", "[kernel.kallsyms]" },
	};
	OWNED(binaries) store = new_store();
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct binary *binary = binaries_get(store, &(struct binary_identity){ cases[i].kind, cases[i].path });
		assert_string_equal(binary_short_name(binary), cases[i].name);
	}
}

static void names_outlive_a_file_that_shrinks_and_hold_no_descriptor(void **state)
{
	SCOPED(text) image = { 0 };
	char path[] = "/tmp/stint-test-XXXXXX";
	AUTO_CLOSE int fd = mkstemp(path);
	assert_ok(file_read_all(SELF, 1 << 30, &image));
	assert_ok(file_write(fd, image.items, image.count, path));
	OWNED(binaries) store = new_store();
	struct binary_identity identity = identity_of(path);
	struct binary *binary = binaries_get(store, &identity);
	int first_free = dup(fd);
	close(first_free);
	const struct symbol *symbol = binary_symbol_at(binary, offset_of_area());
	assert_int_equal(unlink(path) | ftruncate(fd, 0), 0);
	assert_string_equal(binary_symbol_name(binary, symbol), "shape::area");
	AUTO_CLOSE int still_free = dup(fd);
	assert_int_equal(still_free, first_free);
}

static void damaged_headers_give_names_or_an_error(void **state)
{
	SCOPED(text) image = { 0 };
	assert_ok(file_read_all(SELF, 1 << 30, &image));
	uint64_t seed = 3, offset = offset_of_area();
	size_t named = 0, refused = 0;
	for (int round = 0; round < 400; round++) {
		// The headers are at the two ends.
		size_t places[6];
		char masks[COUNT_OF(places)];
		for (size_t i = 0; i < COUNT_OF(places); i++) {
			places[i] = i ? image.count - 1 - next_random(&seed) % 2500 : next_random(&seed) % 512;
			masks[i] = (char)next_random(&seed);
			image.items[places[i]] ^= masks[i];
		}
		OWNED(elf_file) elf = NULL;
		SCOPED(symbols) symbols = { 0 };
		OWNED(stint_error) error = elf_file_over(image.items, image.count, SELF, &elf);
		if (error || (error = elf_symbols_of_program(elf, NULL, &symbols)))
			refused += stint_error_code(error) == STINT_ERROR_DAMAGED;
		else
			named += symbols_at(&symbols, offset) != NULL;
		assert_true(!error || stint_error_code(error) == STINT_ERROR_DAMAGED);
		for (size_t i = 0; i < COUNT_OF(places); i++)
			image.items[places[i]] ^= masks[i];
	}
	assert_true(named && refused);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_and_identities_share_one_table),
		cmocka_unit_test(a_cancelled_store_gives_up_reading_the_kernel),
		cmocka_unit_test(short_names_are_perfs),
		cmocka_unit_test(names_outlive_a_file_that_shrinks_and_hold_no_descriptor),
		cmocka_unit_test(damaged_headers_give_names_or_an_error),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
