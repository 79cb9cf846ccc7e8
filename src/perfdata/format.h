// The numbers and fixed layouts of perf.data that linux/perf_event.h lacks.
#pragma once

#include "base/macros.h"

#include <linux/perf_event.h>

/// "PERFILE2", when stored by a little-endian machine.
#define FILE_MAGIC 0x32454c4946524550ULL
#define OLD_FILE_MAGIC "PERFFILE"
/// Opens the body of FEATURE_TRACING_DATA. Its version follows, as a string.
#define TRACING_DATA_MAGIC "\x17\x08\x44tracing"

enum {
	FEATURE_BITS = 256,
	/// A header of this size starts the pipe format.
	PIPE_HEADER_SIZE = 16,
	MOST_RECORD_BYTES = UINT16_MAX,
	/// The kernel takes no larger sample_stack_user, and copies less where the record would not fit.
	MOST_STACK_COPY_BYTES = UINT16_MAX / 8 * 8,
	/// The longest attr whose fields we know: it ends with config4.
	KNOWN_ATTR_SIZE = 144,
	/// perf 7.2 warns of a RECORD_EVENT_TYPE that is shorter.
	LEAST_IGNORED_RECORD_BYTES = 80,
};

struct file_section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t magic, size;
	/// One entry of the attr table: an attr, then the section that holds its ids.
	uint64_t attr_entry_size;
	struct file_section attrs, data;
	/// Obsolete, and ignored by perf. stint points it at a copy of FEATURE_TRACING_DATA's body, so that a file
	/// whose feature table was never written still has the formats of its tracepoints.
	struct file_section event_types;
	uint64_t features[FEATURE_BITS / 64];
};

/// Those below RECORD_FIRST_TOOL_TYPE come from the kernel, and the older ones are PERF_RECORD_*.
enum record_type {
	RECORD_CALLCHAIN_DEFERRED = 22,

	RECORD_FIRST_TOOL_TYPE = 64,
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE,
	RECORD_TRACING_DATA,
	RECORD_BUILD_ID,
	RECORD_FINISHED_ROUND,
	RECORD_ID_INDEX,
	RECORD_AUXTRACE_INFO,
	RECORD_AUXTRACE,
	RECORD_AUXTRACE_ERROR,
	RECORD_THREAD_MAP,
	RECORD_CPU_MAP,
	RECORD_STAT_CONFIG,
	RECORD_STAT,
	RECORD_STAT_ROUND,
	RECORD_EVENT_UPDATE,
	RECORD_TIME_CONV,
	RECORD_FEATURE,
	RECORD_COMPRESSED,
	RECORD_FINISHED_INIT,
	RECORD_COMPRESSED2,
	RECORD_BPF_METADATA,
	RECORD_SCHEDSTAT_CPU,
	RECORD_SCHEDSTAT_DOMAIN,
	RECORD_TYPE_END,
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CPUDESC,
	FEATURE_CPUID,
	FEATURE_TOTAL_MEM,
	FEATURE_CMDLINE,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESC,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEM_TOPOLOGY,
	FEATURE_CLOCKID,
	FEATURE_DIR_FORMAT,
	FEATURE_BPF_PROG_INFO,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURE_CPU_DOMAIN_INFO,
	FEATURE_E_MACHINE,
	FEATURE_CLN_SIZE,
	FEATURE_END,
};

enum event_update_kind {
	EVENT_UPDATE_UNIT,
	EVENT_UPDATE_SCALE,
	EVENT_UPDATE_NAME,
	EVENT_UPDATE_CPUS,
};

/// Bits of a record header's `misc` that the recorder sets.
enum {
	/// FORK: made up from /proc, so the child's mappings follow and none are inherited.
	MISC_FORK_FROM_PROC = 1 << 13,
	/// LOST_SAMPLES: dropped on purpose, by a BPF filter.
	MISC_LOST_BY_FILTER = 1 << 15,
	/// BUILD_ID: the length byte is valid.
	MISC_BUILD_ID_SIZED = 1 << 15,
};

/// In a call chain: the user frames come in a later record, which the next word names.
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

/// stint's last frame in a chain that it could not unwind to the root. No processor can map it, and it is not a marker,
/// because perf drops a chain that has one which it does not know.
#define TRUNCATED_FRAME 0x7fffffffffffffffULL
#define TRUNCATED_NAME "[truncated]"

/// More marks of that kind, which are innermost frames: see waits.h. The last two are made when reading.
#define PREEMPTED_FRAME (TRUNCATED_FRAME - 1)
#define UNSAMPLED_WAIT_FRAME (TRUNCATED_FRAME - 2)
#define UNSAMPLED_RUNNING_FRAME (TRUNCATED_FRAME - 3)
#define WAITING_FRAME (TRUNCATED_FRAME - 4)

/// Stands in a chain that the kernel walked, where a function without a frame pointer may have hidden callers.
#define SKIPPED_FRAME (TRUNCATED_FRAME - 5)
#define SKIPPED_NAME "[skipped]"

/// On the critical path, follows WAITING_FRAME in a wait that stays there only because nothing tells who ended it.
#define UNKNOWN_WAKER_FRAME (TRUNCATED_FRAME - 6)
#define UNKNOWN_WAKER_NAME "[unknown waker]"

/// Comes before a runtime's frames that were read after the sample, and may have changed in between.
#define UNSURE_FRAME (TRUNCATED_FRAME - 7)
#define UNSURE_NAME "[unsure callers]"

/// Marks that are made when reading, one for each name of a waker or of what was waited on.
#define FIRST_CAUSE_FRAME (TRUNCATED_FRAME - 0xff - MOST_CAUSE_FRAMES)
#define MOST_CAUSE_FRAMES (1 << 24)
#define WOKEN_BY_PREFIX "[woken by "
#define WAITED_ON_PREFIX "[on "

static inline bool is_cause_mark(uint64_t address)
{
	return address - FIRST_CAUSE_FRAME < MOST_CAUSE_FRAMES;
}

static inline bool is_mark(uint64_t address)
{
	return address >= FIRST_CAUSE_FRAME && address <= TRUNCATED_FRAME;
}

/// stint's own record. It travels as RECORD_EVENT_TYPE, which perf ignores, and tells which version of
/// a file without a build id was mapped. It comes before the MMAP2 that it describes and has that record's time. It
/// holds for later mappings of the same path too, until another stamp replaces it.
struct file_stamp_record {
	struct perf_event_header header;
	uint64_t magic;
	uint64_t time;
	/// FILE_STAMP_REPLACED if the file that was mapped had been changed or removed when the recorder looked.
	uint64_t size;
	/// With FILE_STAMP_REPLACED it is 0, unless the recorder reached the file through its process, as in a
	/// container. Then it is when the inode last changed, and only serves to name the copy in the cache.
	uint64_t modified_ns;
	/// Ends with a NUL, and is padded to 8 bytes and to LEAST_IGNORED_RECORD_BYTES.
	char path[];
};

/// "stintfs1"
#define FILE_STAMP_MAGIC 0x317366746e697473ULL
#define FILE_STAMP_REPLACED UINT64_MAX
/// A size that says that the file is no program, and so holds generated code.
#define FILE_STAMP_GENERATED (UINT64_MAX - 1)

/// Travels likewise, before the first mapping of generated code or of a jitdump that a process makes.
struct jit_stamp_record {
	struct perf_event_header header;
	uint64_t magic;
	/// Of that mapping.
	uint64_t time;
	uint64_t pid, flags;
	/// With the pid, it names the copies of the process's map and jitdump in the cache.
	uint64_t token;
	/// One instant on the recording's clock and on the monotonic one, or zeros.
	uint64_t event_time, monotonic_time;
	uint64_t reserved[2];
};

/// "stintjs1"
#define JIT_STAMP_MAGIC 0x31736a746e697473ULL
/// The process had another pid or /tmp than the recorder saw.
#define JIT_STAMP_CONTAINED 1
