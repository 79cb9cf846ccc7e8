#include "perfdata/records.h"

#include <sys/mman.h>

const char *record_type_name(uint32_t type)
{
#define KERNEL(name) [PERF_RECORD_##name] = #name
#define OTHER(name) [RECORD_##name] = #name
	static const char names[RECORD_TYPE_END][20] = {
		KERNEL(MMAP),
		KERNEL(LOST),
		KERNEL(COMM),
		KERNEL(EXIT),
		KERNEL(THROTTLE),
		KERNEL(UNTHROTTLE),
		KERNEL(FORK),
		KERNEL(READ),
		KERNEL(SAMPLE),
		KERNEL(MMAP2),
		KERNEL(AUX),
		KERNEL(ITRACE_START),
		KERNEL(LOST_SAMPLES),
		KERNEL(SWITCH),
		KERNEL(SWITCH_CPU_WIDE),
		KERNEL(NAMESPACES),
		KERNEL(KSYMBOL),
		KERNEL(BPF_EVENT),
		KERNEL(CGROUP),
		KERNEL(TEXT_POKE),
		[21] = "AUX_OUTPUT_HW_ID",
		OTHER(CALLCHAIN_DEFERRED),
		OTHER(ATTR),
		OTHER(EVENT_TYPE),
		OTHER(TRACING_DATA),
		OTHER(BUILD_ID),
		OTHER(FINISHED_ROUND),
		OTHER(ID_INDEX),
		OTHER(AUXTRACE_INFO),
		OTHER(AUXTRACE),
		OTHER(AUXTRACE_ERROR),
		OTHER(THREAD_MAP),
		OTHER(CPU_MAP),
		OTHER(STAT_CONFIG),
		OTHER(STAT),
		OTHER(STAT_ROUND),
		OTHER(EVENT_UPDATE),
		OTHER(TIME_CONV),
		OTHER(FEATURE),
		OTHER(COMPRESSED),
		OTHER(FINISHED_INIT),
		OTHER(COMPRESSED2),
		OTHER(BPF_METADATA),
		OTHER(SCHEDSTAT_CPU),
		OTHER(SCHEDSTAT_DOMAIN),
	};
#undef KERNEL
#undef OTHER
	return type < RECORD_TYPE_END && names[type][0] ? names[type] : NULL;
}

struct record_trailer record_trailer(const struct recorded_event *event, const uint8_t *record)
{
	struct record_trailer trailer = { .pid = -1, .tid = -1, .cpu = -1 };
	const struct sample_layout *layout = &event->layout;
	if (record_size(record) < sizeof(struct perf_event_header) + layout->trailer.size)
		return trailer;
	const uint8_t *end = record + record_size(record);
	if (layout->trailer.tid) {
		trailer.pid = (int32_t)load_u32(end - layout->trailer.tid);
		trailer.tid = (int32_t)load_u32(end - layout->trailer.tid + sizeof(uint32_t));
	}
	if (layout->trailer.time)
		trailer.time = load_u64(end - layout->trailer.time);
	if (layout->trailer.id)
		trailer.id = load_u64(end - layout->trailer.id);
	if (layout->trailer.cpu)
		trailer.cpu = (int32_t)load_u32(end - layout->trailer.cpu);
	return trailer;
}

static void decode_file_identity(const uint8_t *record, struct cursor *body, struct mmap_record *out)
{
	if (record_misc(record) & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		const uint8_t *field = cursor_take(body, 4 + BUILD_ID_MOST_BYTES, 1);
		if (field)
			out->build_id = build_id_of(field + 4, field[0]);
		return;
	}
	out->device_major = cursor_u32(body);
	out->device_minor = cursor_u32(body);
	out->inode = cursor_u64(body);
	out->inode_generation = cursor_u64(body);
}

bool decode_mmap(const uint8_t *record, struct mmap_record *out)
{
	struct cursor body = record_body(record);
	*out = (struct mmap_record){ .pid = (int32_t)cursor_u32(&body) };
	out->tid = (int32_t)cursor_u32(&body);
	out->start = cursor_u64(&body);
	out->length = cursor_u64(&body);
	out->file_offset = cursor_u64(&body);
	if (record_type(record) == PERF_RECORD_MMAP2) {
		decode_file_identity(record, &body, out);
		out->protection = cursor_u32(&body);
		out->flags = cursor_u32(&body);
	} else {
		out->protection = record_misc(record) & PERF_RECORD_MISC_MMAP_DATA ? PROT_READ : PROT_READ | PROT_EXEC;
	}
	out->path = cursor_string(&body);
	return !body.overrun;
}

bool decode_comm(const uint8_t *record, struct comm_record *out)
{
	struct cursor body = record_body(record);
	out->pid = (int32_t)cursor_u32(&body);
	out->tid = (int32_t)cursor_u32(&body);
	out->name = cursor_string(&body);
	out->exec = record_misc(record) & PERF_RECORD_MISC_COMM_EXEC;
	return !body.overrun;
}

bool decode_task(const uint8_t *record, struct task_record *out)
{
	struct cursor body = record_body(record);
	out->pid = (int32_t)cursor_u32(&body);
	out->parent_pid = (int32_t)cursor_u32(&body);
	out->tid = (int32_t)cursor_u32(&body);
	out->parent_tid = (int32_t)cursor_u32(&body);
	return !body.overrun;
}

bool decode_ksymbol(const uint8_t *record, struct ksymbol_record *out)
{
	struct cursor body = record_body(record);
	out->start = cursor_u64(&body);
	out->length = cursor_u32(&body);
	out->kind = cursor_u16(&body);
	out->flags = cursor_u16(&body);
	out->name = cursor_string(&body);
	return !body.overrun;
}

bool decode_cgroup(const uint8_t *record, struct cgroup_record *out)
{
	struct cursor body = record_body(record);
	out->id = cursor_u64(&body);
	out->path = cursor_string(&body);
	return !body.overrun;
}

bool decode_file_stamp(const uint8_t *record, struct file_stamp *out)
{
	struct cursor body = record_body(record);
	uint64_t magic = cursor_u64(&body);
	out->time = cursor_u64(&body);
	out->size = cursor_u64(&body);
	out->modified_ns = cursor_u64(&body);
	out->path = cursor_string(&body);
	return magic == FILE_STAMP_MAGIC && !body.overrun;
}

bool decode_jit_stamp(const uint8_t *record, struct jit_stamp *out)
{
	struct cursor body = record_body(record);
	uint64_t magic = cursor_u64(&body);
	out->time = cursor_u64(&body);
	out->pid = (int32_t)cursor_u64(&body);
	out->contained = cursor_u64(&body) & JIT_STAMP_CONTAINED;
	out->token = cursor_u64(&body);
	out->event_time = cursor_u64(&body);
	out->monotonic_time = cursor_u64(&body);
	return magic == JIT_STAMP_MAGIC && !body.overrun;
}

uint64_t record_lost_count(const uint8_t *record)
{
	struct cursor body = record_body(record);
	if (record_type(record) == PERF_RECORD_LOST)
		cursor_u64(&body);
	return cursor_u64(&body);
}
