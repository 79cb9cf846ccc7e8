// Reads the input as the names that a recording carries, and asks all that a reader would of a program and a jitdump.
#include "binary/carried/carried.h"
#include "base/squeeze.h"
#include "binary/dwarf/source.h"
#include "fuzz/input.h"
#include "machine/generated.h"
#include "unwind/walked_chain.h"

enum {
	FIRST_OFFSET = 0x2f0,
	END_OFFSET = 0x350,
	DUMP_ADDRESS = 0x9000,
};

static void ask_everything(struct binary *binary)
{
	uint64_t data;
	binary_trouble(binary);
	binary_data_offset(binary, 0, FIRST_OFFSET, &data);
	for (uint64_t offset = FIRST_OFFSET; offset < END_OFFSET; offset++) {
		const struct symbol *symbol = binary_symbol_at(binary, offset);
		if (symbol)
			binary_symbol_name(binary, symbol);
		binary_source_at(binary, symbol, offset, false, 1 + offset % 7);
		pointer_use_at(binary, offset);
		const struct cfi_row *row = code_answer_to(ASK_TABLE, (struct known_place){ binary, offset },
							   (struct known_place){ NULL, code_machine_of(binary) })
						    .row;
		if (row)
			plain_step_of(row);
	}
}

static struct stint_error *place_code(struct binary *dump)
{
	OWNED(generated) generated = NULL;
	TRY(generated_new(dump, 0, &generated));
	TRY(generated_index(generated));
	for (uint64_t offset = 0; offset < END_OFFSET - FIRST_OFFSET; offset++)
		generated_find(generated, DUMP_ADDRESS + offset, 0, (moment_t)-1);
	return NULL;
}

static struct stint_error *read_names(struct cursor section)
{
	OWNED(binaries) store = NULL;
	// No path is to reach a real file.
	TRY(binaries_new(&(struct binary_search){ "/proc/self/fdinfo", .carried = section }, &store));
	struct binary *program = binaries_get(store, &(struct binary_identity){ BINARY_FILE, "/program" });
	struct binary *dump = binaries_get(store, &(struct binary_identity){ BINARY_JIT, "/tmp/perf-100.map",
									     .jit = { 100, .dump = "/jit-100.dump" } });
	TRY_ALLOC(program && dump);
	ask_everything(program);
	ask_everything(dump);
	return place_code(dump);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	// As the section itself, and as what its frame holds: hardly any change would get past the checksum.
	stint_error_free(read_names(cursor_over(bytes, size)));
	SCOPED(text) section = { 0 };
	text_char(&section, CARRIED_VERSION);
	stint_error_free(squeeze_bytes(bytes, size, &section) ?: read_names(cursor_over(section.items, section.count)));
	return 0;
}
