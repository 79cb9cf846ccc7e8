#include "perfdata/compressor.h"

#include "perfdata/encode.h"
#include "perfdata/records.h"
#include "unit.h"

#include <zstd.h>

enum {
	LONGEST_BODY = (MOST_RECORD_BYTES - 8) / 8 * 8,
	/// In the feature's body.
	MOST_UNPACKED_OFFSET = 16
};

/// Runs of zeros, which shrink to nothing, and of noise, which cannot shrink; some as long as a record can be.
static void make_records(uint64_t seed, struct text *records)
{
	bool noisy = false;
	while (records->count < 3 << 20) {
		noisy ^= next_random(&seed) % 40 == 0;
		size_t size = next_random(&seed) % 10 ? next_random(&seed) % 9000 : LONGEST_BODY;
		size_t start = encode_record_begin(records, PERF_RECORD_SAMPLE, 0);
		while (size--)
			text_char(records, (char)(noisy ? next_random(&seed) : 0));
		assert_true(encode_record_end(records, start));
	}
}

static void each_packed_record_decodes_alone_and_within_the_stated_size(void **state)
{
	SCOPED(text) feature = { 0 };
	encode_compression_feature(&feature, 1, 0);
	size_t most = load_u32(feature.items + MOST_UNPACKED_OFFSET), plain = 0;
	OWNED(compressor) compressor = NULL;
	assert_ok(compressor_new(1, &compressor));
	SCOPED(text) records = { 0 };
	SCOPED(text) packed = { 0 };
	SCOPED(text) unpacked = { 0 };
	make_records(7, &records);
	assert_ok(compressor_pack(compressor, records.items, records.count, &packed));

	for (size_t at = 0; at < packed.count;) {
		const uint8_t *record = (const uint8_t *)packed.items + at;
		assert_int_equal(record_size(record) % 8, 0);
		at += record_size(record);
		if (record_type(record) != RECORD_COMPRESSED) {
			text_bytes(&unpacked, record, record_size(record));
			plain++;
			continue;
		}
		size_t size = ZSTD_decompress(text_room(&unpacked, most), most, record + 8, record_size(record) - 8);
		assert_false(ZSTD_isError(size));
		unpacked.count += size;
	}
	assert_true(plain > 0 && packed.count < records.count);
	assert_int_equal(unpacked.count, records.count);
	assert_memory_equal(unpacked.items, records.items, records.count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_packed_record_decodes_alone_and_within_the_stated_size),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
