#include "profile/rows/tree.h"
#include "unit.h"

/// A pile of one sample, whose chain is one frame without a symbol.
static void add_sample(struct profile *profile, struct binaries *store, const char *path, uint64_t address)
{
	struct binary *binary = binaries_get(store, &(struct binary_identity){ BINARY_FILE, path });
	uint32_t leaf = profile_frame(profile, &(struct frame){ { binary, address, address } });
	struct pile_key key = { 0, leaf, profile_stack(profile, NULL, 0), true };
	assert_ok(profile_add(profile, &(struct pile){ key, { 1, 1 } }, 1));
}

static void files_of_equal_weight_are_in_the_order_of_their_names_whichever_pile_is_first(void **state)
{
	OWNED(binaries) store = NULL;
	assert_ok(binaries_new(&(struct binary_search){ 0 }, &store));
	SCOPED(profile) profile = { 0 };
	add_sample(&profile, store, "/a", 1);
	add_sample(&profile, store, "/b", 2);
	add_sample(&profile, store, "/a", 4);
	add_sample(&profile, store, "/b", 3);
	const struct rows_request request = { .tree_key = TREE_BY_NAME };
	const struct rows rows = { &profile, &request, { &(struct row_table){ 0, 1 }, 1 }, &(struct sum){ 4, 4 } };
	for (uint32_t first = 0; first < 4; first++) {
		struct chain_part chains[4];
		for (uint32_t i = 0; i < 4; i++)
			chains[i] = (struct chain_part){ (first + i) % 4 };
		SCOPED(tree) tree = { 0 };
		assert_ok(tree_build(&tree, &rows, &(struct row){ .chains = chains, .chain_count = 4 },
				     (struct tree_threshold){ 0 }));
		assert_int_equal(tree.nodes.count, 3);
		assert_string_equal(binary_short_name(tree_frame(&tree, &tree.nodes.items[1], 0)->key.binary), "a");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_of_equal_weight_are_in_the_order_of_their_names_whichever_pile_is_first),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
