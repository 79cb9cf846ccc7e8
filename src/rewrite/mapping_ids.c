#include "rewrite/mapping_ids.h"

#include "base/words.h"
#include "binary/jit/runtimes.h"
#include "perfdata/encode.h"
#include "rewrite/hits.h"

static struct mapped_path *path_of(struct mapping_ids *ids, const char *path)
{
	const char *key = strings_intern(&ids->paths, path, strlen(path));
	return key ? SET_ADD(ids, key) : NULL;
}

struct stint_error *mapping_ids_prepare(struct mapping_ids *ids, const struct recording *output, struct stream *stream)
{
	FOR_EACH(entry, &output->build_ids) {
		if (entry->mode != PERF_RECORD_MISC_USER)
			continue;
		struct mapped_path *path = path_of(ids, entry->path);
		TRY_ALLOC(path);
		path->id = entry->id;
	}
	ids->drops_unused = stream;
	SCOPED(hit_binaries) hits = { .without_source = true };
	if (stream)
		TRY(hit_binaries_find(stream, &hits));
	FOR_EACH(hit, &hits) {
		struct mapped_path *path = path_of(ids, binary_identity(hit->key)->path);
		TRY_ALLOC(path);
		path->is_used = true;
	}
	return NULL;
}

/// Generated code is known by other names than its mappings have, and a jitdump is mapped only to be found.
static bool is_plain_file(const struct mmap_record *mmap)
{
	return *mmap->path == '/' && !is_generated_code(mmap->path, mmap->protection, mmap->flags) &&
	       !may_be_generated_code(mmap->path, mmap->protection, mmap->flags) && !ends_with(mmap->path, ".dump");
}

struct stint_error *mapping_ids_rewrite(struct mapping_ids *ids, const struct recorded_event *event,
					const uint8_t **bytes)
{
	const uint8_t *record = *bytes;
	size_t trailer = event->layout.trailer.size;
	struct mmap_record mmap;
	if (record_mode(record) != PERF_RECORD_MISC_USER || !decode_mmap(record, &mmap) ||
	    record_size(record) < trailer)
		return NULL;
	const struct mapped_path *path = path_of(ids, mmap.path);
	TRY_ALLOC(path);
	if (ids->drops_unused && !path->is_used && is_plain_file(&mmap))
		*bytes = NULL;
	if (!*bytes || mmap.build_id.size || !path->id.size)
		return NULL;
	mmap.build_id = path->id;
	ids->gave_id = true;
	ids->record.count = 0;
	size_t start = encode_mmap_begin(&ids->record, record_misc(record), &mmap);
	text_bytes(&ids->record, record + record_size(record) - trailer, trailer);
	if (encode_record_end(&ids->record, start))
		*bytes = (const uint8_t *)ids->record.items;
	TRY_ALLOC(!ids->record.failed);
	return NULL;
}

void mapping_ids_release(struct mapping_ids *ids)
{
	SET_RELEASE(ids);
	strings_release(&ids->paths);
	text_release(&ids->record);
}
