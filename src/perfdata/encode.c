#include "perfdata/encode.h"

#include "base/cursor.h"

static void put_with_zeros(struct text *out, const char *string, size_t size)
{
	text_put(out, string);
	text_repeat(out, '\0', (ptrdiff_t)(size - strlen(string)));
}

void encode_feature_string(struct text *out, const char *string)
{
	// perf works out how much of the CPU topology it has read from the lengths that it would have written.
	size_t size = ALIGN_UP(strlen(string) + 1, 64);
	encode_u32(out, size);
	put_with_zeros(out, string, size);
}

void encode_padded_string(struct text *out, const char *string)
{
	put_with_zeros(out, string, ALIGN_UP(strlen(string) + 1, 8));
}

size_t encode_record_begin(struct text *out, uint32_t type, uint16_t misc)
{
	size_t start = out->count;
	text_bytes(out, &(struct perf_event_header){ type, misc }, sizeof(struct perf_event_header));
	return start;
}

bool encode_record_end(struct text *out, size_t start)
{
	size_t size = ALIGN_UP(out->count - start, 8);
	text_repeat(out, '\0', (ptrdiff_t)(start + size - out->count));
	if (out->failed || size > MOST_RECORD_BYTES) {
		out->count = start;
		return false;
	}
	store_u16(out->items + start + offsetof(struct perf_event_header, size), size);
	return true;
}

void encode_ignored_record_end(struct text *out, size_t start)
{
	text_repeat(out, '\0', LEAST_IGNORED_RECORD_BYTES - (ptrdiff_t)(out->count - start));
	encode_record_end(out, start);
}

size_t encode_comm_begin(struct text *out, int32_t pid, int32_t tid, const char *name)
{
	size_t start = encode_record_begin(out, PERF_RECORD_COMM, 0);
	encode_u32(out, pid);
	encode_u32(out, tid);
	encode_padded_string(out, name);
	return start;
}

size_t encode_mmap_begin(struct text *out, uint16_t misc, const struct mmap_record *mmap)
{
	const struct build_id *id = &mmap->build_id;
	size_t start =
		encode_record_begin(out, PERF_RECORD_MMAP2, misc | (id->size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));
	encode_u32(out, mmap->pid);
	encode_u32(out, mmap->tid);
	encode_u64(out, mmap->start);
	encode_u64(out, mmap->length);
	encode_u64(out, mmap->file_offset);
	if (id->size) {
		text_bytes(out, (uint8_t[4]){ id->size }, 4);
		text_bytes(out, id->bytes, sizeof(id->bytes));
	} else {
		encode_u32(out, mmap->device_major);
		encode_u32(out, mmap->device_minor);
		encode_u64(out, mmap->inode);
		encode_u64(out, mmap->inode_generation);
	}
	encode_u32(out, mmap->protection);
	encode_u32(out, mmap->flags);
	encode_padded_string(out, mmap->path);
	return start;
}

void encode_trailer(struct text *out, const struct perf_event_attr *attr, struct trailer_values values)
{
	uint64_t type = attr->sample_id_all ? attr->sample_type : 0;
	if (type & PERF_SAMPLE_TID)
		text_bytes(out, (uint32_t[]){ values.pid, values.tid }, sizeof(uint64_t));
	if (type & PERF_SAMPLE_TIME)
		encode_u64(out, values.time);
	if (type & PERF_SAMPLE_ID)
		encode_u64(out, values.id);
	if (type & PERF_SAMPLE_STREAM_ID)
		encode_u64(out, values.id);
	if (type & PERF_SAMPLE_CPU)
		text_bytes(out, (uint32_t[]){ values.cpu, 0 }, sizeof(uint64_t));
	if (type & PERF_SAMPLE_IDENTIFIER)
		encode_u64(out, values.id);
}

void encode_event_update(struct text *out, enum event_update_kind kind, uint64_t id, const void *value, size_t size)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_UPDATE, 0);
	encode_u64(out, kind);
	encode_u64(out, id);
	text_bytes(out, value, size);
	encode_record_end(out, start);
}

void encode_build_id_entry(struct text *out, uint16_t mode, int32_t machine, const struct build_id *id,
			   const char *path)
{
	size_t start = encode_record_begin(out, 0, mode | MISC_BUILD_ID_SIZED);
	encode_u32(out, machine);
	text_bytes(out, id->bytes, sizeof(id->bytes));
	text_bytes(out, (uint8_t[4]){ id->size }, 4);
	encode_padded_string(out, path);
	encode_record_end(out, start);
}
