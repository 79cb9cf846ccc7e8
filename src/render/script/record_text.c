#include "render/script/record_text.h"

#include "perfdata/id_index.h"

#include <inttypes.h>
#include <sys/mman.h>

static void text_mmap(struct text *out, const uint8_t *record)
{
	struct mmap_record mmap;
	if (!decode_mmap(record, &mmap))
		return;
	text_format(out, " %d/%d: [%#" PRIx64 "(%#" PRIx64 ") @ %#" PRIx64, mmap.pid, mmap.tid, mmap.start, mmap.length,
		    mmap.file_offset);
	char id[BUILD_ID_TEXT_SIZE];
	if (record_type(record) == PERF_RECORD_MMAP) {
		text_format(out, "]: %c ", mmap.protection & PROT_EXEC ? 'x' : 'r');
	} else {
		if (record_misc(record) & PERF_RECORD_MISC_MMAP_BUILD_ID)
			text_format(out, " <%s>", build_id_text(&mmap.build_id, id));
		else
			text_format(out, " %02x:%02x %" PRIu64 " %" PRIu64, mmap.device_major, mmap.device_minor,
				    mmap.inode, mmap.inode_generation);
		text_format(out, "]: %c%c%c%c ", mmap.protection & PROT_READ ? 'r' : '-',
			    mmap.protection & PROT_WRITE ? 'w' : '-', mmap.protection & PROT_EXEC ? 'x' : '-',
			    mmap.flags & MAP_SHARED ? 's' : 'p');
	}
	text_name(out, mmap.path, 0);
}

static void text_comm(struct text *out, const uint8_t *record)
{
	struct comm_record comm;
	if (!decode_comm(record, &comm))
		return;
	text_put(out, comm.exec ? " exec: " : ": ");
	text_name(out, comm.name, 0);
	text_format(out, ":%d/%d", comm.pid, comm.tid);
}

static void text_switch(struct text *out, const uint8_t *record)
{
	bool leaving = record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT;
	bool preempted = leaving && record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	text_format(out, " %-11s", preempted ? "OUT preempt" : leaving ? "OUT" : "IN");
	if (record_type(record) != PERF_RECORD_SWITCH_CPU_WIDE)
		return;
	struct cursor body = record_body(record);
	int32_t pid = (int32_t)cursor_u32(&body), tid = (int32_t)cursor_u32(&body);
	text_format(out, "  %s pid/tid: %5d/%-5d", leaving ? "next" : "prev", pid, tid);
}

static void text_namespaces(struct text *out, struct cursor body)
{
	static const char names[][8] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };
	int32_t pid = (int32_t)cursor_u32(&body), tid = (int32_t)cursor_u32(&body);
	uint64_t count = cursor_u64(&body);
	text_format(out, " %d/%d - nr_namespaces: %" PRIu64 "\n\t\t[", pid, tid, count);
	for (size_t i = 0; i < count && cursor_left(&body); i++) {
		uint64_t device = cursor_u64(&body), inode = cursor_u64(&body);
		text_format(out, "%s%zu/%s: %" PRIu64 "/%#" PRIx64,
			    !i	    ? ""
			    : i % 4 ? ", "
				    : ", \n\t\t ",
			    i, i < COUNT_OF(names) ? names[i] : "UNKNOWN", device, inode);
	}
	text_char(out, ']');
}

static void text_id_index(struct text *out, const uint8_t *record)
{
	struct id_index index = id_index_of(record);
	text_format(out, " nr: %zu", index.count);
	for (size_t i = 0; i < index.count; i++) {
		struct indexed_id id = id_index_at(&index, i);
		text_format(out, "\n ... id: %" PRIu64 "  idx: %" PRIu64 "  cpu: %" PRId64 "  tid: %" PRId64, id.id,
			    id.ring, id.cpu, id.tid);
		if (index.tail.count)
			text_format(out, "  machine_pid: %" PRId64 "  vcpu: %" PRId64, id.machine_pid, id.vcpu);
	}
}

static void text_bpf_event(struct text *out, struct cursor body)
{
	unsigned type = cursor_u16(&body), flags = cursor_u16(&body);
	text_format(out, " type %u, flags %u, id %u", type, flags, cursor_u32(&body));
}

static void text_others(struct text *out, const uint8_t *record)
{
	struct task_record task;
	struct ksymbol_record symbol;
	struct cgroup_record cgroup;
	uint32_t type = record_type(record);
	if ((type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT) && decode_task(record, &task)) {
		text_format(out, "(%d:%d):(%d:%d)", task.pid, task.tid, task.parent_pid, task.parent_tid);
	} else if (type == PERF_RECORD_KSYMBOL && decode_ksymbol(record, &symbol)) {
		text_format(out, " addr %" PRIx64 " len %u type %u flags 0x%x name ", symbol.start, symbol.length,
			    symbol.kind, symbol.flags);
		text_name(out, symbol.name, 0);
	} else if (type == PERF_RECORD_CGROUP && decode_cgroup(record, &cgroup)) {
		text_format(out, " cgroup: %" PRIu64 " ", cgroup.id);
		text_name(out, cgroup.path, 0);
	}
}

void text_record(struct text *out, const uint8_t *record)
{
	const char *name = record_type_name(record_type(record));
	text_format(out, "PERF_RECORD_%s", name ? name : "UNKNOWN");
	switch (record_type(record)) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		text_mmap(out, record);
		break;
	case PERF_RECORD_COMM:
		text_comm(out, record);
		break;
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		text_switch(out, record);
		break;
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		text_format(out, " lost %" PRIu64, record_lost_count(record));
		break;
	case PERF_RECORD_BPF_EVENT:
		text_bpf_event(out, record_body(record));
		break;
	case PERF_RECORD_NAMESPACES:
		text_namespaces(out, record_body(record));
		break;
	case RECORD_ID_INDEX:
		text_id_index(out, record);
		break;
	default:
		text_others(out, record);
	}
	text_char(out, '\n');
}
