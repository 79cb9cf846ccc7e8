#include "profile/build_ids.h"

#include "profile/collect/collect.h"

static struct stint_error *add(struct build_ids *ids, const char *path, struct build_id id)
{
	if (!id.size)
		return NULL;
	// A mapping of the kernel has the name of a symbol after it.
	path = starts_with(path, KERNEL_PATH) ? KERNEL_PATH : path;
	path = strings_intern(&ids->paths, path, strlen(path));
	TRY_ALLOC(path && SET_ADD(ids, { path, id }));
	return NULL;
}

struct stint_error *build_ids_recorded(struct reader *reader, struct build_ids *ids)
{
	const struct recording *recording = reader_recording(reader);
	for (size_t listed = 0;;) {
		struct record record;
		TRY(reader_next(reader, &record));
		for (; listed < recording->build_ids.count; listed++)
			TRY(add(ids, recording->build_ids.items[listed].path, recording->build_ids.items[listed].id));
		if (!record.bytes)
			return NULL;
		struct mmap_record mmap;
		if (record.type == PERF_RECORD_MMAP2 && decode_mmap(record.bytes, &mmap))
			TRY(add(ids, mmap.path, mmap.build_id));
		reader_release_before(reader, record.block);
	}
}

static int compare_entries(const void *a, const void *b, void *unused)
{
	const struct build_id_entry *first = a, *second = b;
	int order = strcmp(first->key.path, second->key.path);
	return order ? order : memcmp(&first->key.id, &second->key.id, sizeof(first->key.id));
}

struct stint_error *build_ids_hit(struct stream *stream, struct build_ids *ids)
{
	SCOPED(profile) profile = { 0 };
	const struct filter everything = { 0 };
	stream_add_cause_frames(stream, NEEDS_WAKERS, false);
	TRY(profile_collect(stream, &(struct collect_options){ .most_frames = SIZE_MAX, .filter = &everything },
			    &profile));
	FOR_EACH(frame, &profile.frames)
		if (frame->key.binary)
			TRY(add(ids, binary_identity(frame->key.binary)->path,
				binary_identity(frame->key.binary)->build_id));
	VECTOR_SORT(ids, compare_entries, NULL);
	return NULL;
}

void build_ids_release(struct build_ids *ids)
{
	SET_RELEASE(ids);
	strings_release(&ids->paths);
}
