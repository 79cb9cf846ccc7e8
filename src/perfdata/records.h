// The records that are not samples. Each function takes a whole record in our byte order, at any alignment, and a
// decoder returns false if the record is too short for what it claims. Strings point into the record.
#pragma once

#include "perfdata/recording.h"

static inline uint32_t record_type(const uint8_t *record)
{
	return load_u32(record);
}

static inline uint16_t record_misc(const uint8_t *record)
{
	return load_u16(record + offsetof(struct perf_event_header, misc));
}

static inline uint16_t record_size(const uint8_t *record)
{
	return load_u16(record + offsetof(struct perf_event_header, size));
}

/// PERF_RECORD_MISC_KERNEL, _USER and so on.
static inline uint16_t record_mode(const uint8_t *record)
{
	return record_misc(record) & PERF_RECORD_MISC_CPUMODE_MASK;
}

static inline bool is_guest_mode(uint16_t mode)
{
	return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

static inline bool is_switch(uint32_t type)
{
	return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
}

static inline struct cursor record_body(const uint8_t *record)
{
	return (struct cursor){ record + sizeof(struct perf_event_header), record + record_size(record) };
}

/// "MMAP2" and so on; NULL for a type that we do not know.
const char *record_type_name(uint32_t type);

/// Who made a record of the kernel's, and when. Absent fields are -1, but for the time and the id, which are 0.
struct record_trailer {
	int32_t pid, tid;
	uint64_t time, id;
	int32_t cpu;
};

struct record_trailer record_trailer(const struct recorded_event *event, const uint8_t *record);

/// MMAP and MMAP2.
struct mmap_record {
	int32_t pid, tid;
	uint64_t start, length, file_offset;
	uint32_t device_major, device_minor;
	uint64_t inode, inode_generation;
	struct build_id build_id;
	/// PROT_* and MAP_*.
	uint32_t protection, flags;
	const char *path;
};

struct comm_record {
	int32_t pid, tid;
	const char *name;
	bool exec;
};

/// FORK and EXIT.
struct task_record {
	int32_t pid, parent_pid, tid, parent_tid;
};

struct ksymbol_record {
	uint64_t start;
	uint32_t length;
	uint16_t kind, flags;
	const char *name;
};

struct cgroup_record {
	uint64_t id;
	const char *path;
};

struct file_stamp {
	uint64_t time, size, modified_ns;
	const char *path;
};

struct jit_stamp {
	uint64_t time, token, event_time, monotonic_time;
	int32_t pid;
	bool contained;
};

MUST_USE bool decode_mmap(const uint8_t *record, struct mmap_record *out);
MUST_USE bool decode_comm(const uint8_t *record, struct comm_record *out);
MUST_USE bool decode_task(const uint8_t *record, struct task_record *out);
MUST_USE bool decode_ksymbol(const uint8_t *record, struct ksymbol_record *out);
MUST_USE bool decode_cgroup(const uint8_t *record, struct cgroup_record *out);
/// Also false for a RECORD_EVENT_TYPE that is no stamp.
MUST_USE bool decode_file_stamp(const uint8_t *record, struct file_stamp *out);
MUST_USE bool decode_jit_stamp(const uint8_t *record, struct jit_stamp *out);

/// The count in a LOST or LOST_SAMPLES record.
uint64_t record_lost_count(const uint8_t *record);
