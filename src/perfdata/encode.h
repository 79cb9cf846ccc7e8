// Building records and feature bodies in a buffer, in this machine's byte order.
#pragma once

#include "base/build_id.h"
#include "base/text.h"
#include "perfdata/records.h"

static inline void encode_u32(struct text *out, uint32_t value)
{
	text_bytes(out, &value, sizeof(value));
}

static inline void encode_u64(struct text *out, uint64_t value)
{
	text_bytes(out, &value, sizeof(value));
}

/// A string as features hold it: its length first.
void encode_feature_string(struct text *out, const char *string);

/// A string as records hold it: with a NUL, padded to 8 bytes.
void encode_padded_string(struct text *out, const char *string);

/// Starts a record. Give the result to encode_record_end(), which pads it and sets its size.
size_t encode_record_begin(struct text *out, uint32_t type, uint16_t misc);

/// A record that has grown past MOST_RECORD_BYTES is taken out again, and the result is false.
bool encode_record_end(struct text *out, size_t start);

/// The same for a record that is or will be an EVENT_TYPE, which it pads to the least size that perf can skip.
void encode_ignored_record_end(struct text *out, size_t start);

/// Begins an MMAP2 record, which then lacks only its trailer. A build id takes the place of the device and inode.
size_t encode_mmap_begin(struct text *out, uint16_t misc, const struct mmap_record *mmap);

/// Likewise, for a COMM record.
size_t encode_comm_begin(struct text *out, int32_t pid, int32_t tid, const char *name);

/// What sample_id_all adds to a record of a kernel type.
struct trailer_values {
	uint32_t pid, tid, cpu;
	uint64_t time, id;
};

/// ATTR is that of the event with this id, or of the first event if the id is 0.
void encode_trailer(struct text *out, const struct perf_event_attr *attr, struct trailer_values values);

/// An EVENT_UPDATE record for the event with this id. A name or a unit includes its NUL.
void encode_event_update(struct text *out, enum event_update_kind kind, uint64_t id, const void *value, size_t size);

/// One entry of FEATURE_BUILD_ID. MODE is a PERF_RECORD_MISC_* CPU mode; MACHINE is -1 for the host.
void encode_build_id_entry(struct text *out, uint16_t mode, int32_t machine, const struct build_id *id,
			   const char *path);
