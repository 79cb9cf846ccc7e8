#include "record/file_stamps.h"

#include "base/clock.h"
#include "base/descriptor_path.h"
#include "binary/jit/runtimes.h"
#include "kernel/rings.h"
#include "perfdata/encode.h"
#include "record/memory_image.h"

#include <stdio.h>

static bool changed_since(const struct recording_clock *clock, struct timespec change, uint64_t time)
{
	uint64_t changed = nanoseconds(change);
	if (!time || changed < clock->started_ns)
		return false;
	// The wall clock is read last, so that a delay in between cannot make the mapping seem older than it is.
	uint64_t event_now = event_clock_now(clock->tracker), wall_now = clock_ns(CLOCK_REALTIME);
	return event_now >= time && changed <= wall_now && changed > wall_now - (event_now - time);
}

static void name_copy(const struct mmap_record *mapping, struct found_file *found)
{
	const struct binary_identity identity = {
		BINARY_FILE,
		mapping->path,
		.device_major = mapping->device_major,
		.device_minor = mapping->device_minor,
		.inode = mapping->inode,
		.inode_generation = mapping->inode_generation,
		.size = found->size,
		.modified_ns = found->modified_ns,
	};
	found->kept_name = kept_name_of(&identity, KEPT_RUNTIME);
}

void find_file_without_id(const struct recording_clock *clock, struct mmap_record *mapping, uint64_t time,
			  struct found_file *found)
{
	char path[PATH_MAX];
	struct stat *status = &found->status;
	enum way way = way_to_inode(mapping, path, status);
	bool is_there = way != NO_WAY, is_elf = is_there && may_be_elf_at(path);
	// Deleting or renaming a file changes the first of these times too.
	if (is_there && changed_since(clock, way <= BY_ROOT ? status->st_ctim : status->st_mtim, time))
		way = NO_WAY;
	if (!is_there && (found->image_fd = memory_image_of(mapping)) >= 0 && !fstat(found->image_fd, status)) {
		snprintf(path, sizeof(path), "%s", descriptor_path(found->image_fd).text);
		way = BY_DESCRIPTOR;
	} else if (!is_elf &&
		   (way != NO_WAY || may_be_generated_code(mapping->path, mapping->protection, mapping->flags))) {
		found->size = FILE_STAMP_GENERATED;
		return;
	}
	found->size = way == BY_PATH ? (uint64_t)status->st_size : FILE_STAMP_REPLACED;
	found->is_reached = way != NO_WAY;
	if (!found->is_reached)
		return;
	found->modified_ns = nanoseconds(way == BY_PATH ? status->st_mtim : status->st_ctim);
	mapping->build_id = build_id_at(path);
	name_copy(mapping, found);
}

void encode_file_stamp(const char *path, uint64_t time, const struct found_file *found, struct text *out)
{
	size_t start = encode_record_begin(out, RECORD_EVENT_TYPE, 0);
	encode_u64(out, FILE_STAMP_MAGIC);
	encode_u64(out, time);
	encode_u64(out, found->size);
	encode_u64(out, found->modified_ns);
	encode_padded_string(out, path);
	encode_ignored_record_end(out, start);
}
