#include "kernel/rings.h"

#include "base/clock.h"
#include "kernel/open_errors.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

enum {
	/// With its first page, this is what any user may lock for each CPU.
	USUAL_RING_BYTES = 512 << 10,
	/// Stack copies and tracepoints can fill the usual ring in a few milliseconds.
	LARGE_RING_BYTES = 8 << 20,
	MOST_BYTES_IN_LARGE_RINGS = 256 << 20,
	LEAST_SIDE_BAND_BYTES = 32 << 10,
	LEAST_SWITCH_BYTES = 128 << 10,
	MOST_MAPPING_BYTES = PATH_MAX + 256,
	/// Typical sizes of a sample, without a call chain and with one.
	PLAIN_SAMPLE_BYTES = 48,
	CHAINED_SAMPLE_BYTES = 256,
};

static size_t page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

static bool writes_records(const struct perf_event_attr *attr)
{
	return attr->sample_period || attr->task || attr->inherit_stat;
}

/// Only their times put records of different rings in order.
static bool is_only_side_band(const struct event *event)
{
	return event_is_dummy(event) && event->attr.mmap && event->attr.sample_type & PERF_SAMPLE_TIME;
}

static struct ring_key key_of(const struct rings *rings, const struct counter *counter,
			      const struct descriptor *descriptor)
{
	enum ring_use use = counter->event->has_own_rings				    ? RING_APART
			    : !rings->shares_side_band && is_only_side_band(counter->event) ? RING_SIDE_BAND
											    : RING_SHARED;
	return (struct ring_key){ descriptor->cpu, descriptor->cpu < 0 ? descriptor->tid : -1,
				  counter->event->attr.write_backward, use };
}

const struct ring *rings_find(const struct rings *rings, const struct counter *counter,
			      const struct descriptor *descriptor)
{
	return writes_records(&counter->event->attr) ? SET_FIND(rings, key_of(rings, counter, descriptor)) : NULL;
}

bool ring_map(struct ring *ring, int fd, size_t bytes)
{
	// The kernel overwrites old records only in a ring that is mapped read-only.
	int protection = PROT_READ | (ring->key.overwrites ? 0 : PROT_WRITE);
	uint8_t *memory = mmap(NULL, page_size() + bytes, protection, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED)
		return false;
	ring->page = (void *)memory;
	ring->data = memory + page_size();
	ring->size = bytes;
	return true;
}

void ring_unmap(struct ring *ring)
{
	if (ring->page)
		munmap(TAKE(ring->page), page_size() + ring->size);
}

/// Maps those for the side band, or all the others. Gives 0, or errno with none of them left mapped.
static int map_all(struct rings *rings, bool side_band, size_t bytes)
{
	int failure = 0;
	FOR_EACH(ring, rings)
		if (!failure && (ring->key.use == RING_SIDE_BAND) == side_band &&
		    !ring_map(ring, ring->fds.items[0], bytes))
			failure = errno;
	if (failure)
		FOR_EACH(ring, rings)
			if ((ring->key.use == RING_SIDE_BAND) == side_band)
				ring_unmap(ring);
	return failure;
}

static size_t count_for_samples(const struct rings *rings)
{
	size_t count = 0;
	FOR_EACH(ring, rings)
		count += ring->key.use != RING_SIDE_BAND;
	return count;
}

/// Of each ring that is not for the side band.
static size_t size_for_samples(const struct rings *rings)
{
	FOR_EACH(ring, rings)
		if (ring->key.use != RING_SIDE_BAND)
			return ring->size;
	return USUAL_RING_BYTES;
}

static bool map_side_band_between(struct rings *rings, size_t least, size_t most)
{
	for (size_t bytes = most; bytes >= MAX(least, page_size()); bytes /= 2)
		if (!map_all(rings, true, bytes))
			return true;
	return false;
}

/// They take what the others have left of the locked memory. Switches come as fast as samples do, so they get the
/// size that was ASKED for, or else the others give up some.
static bool map_side_band(const struct counters *counters, struct rings *rings, size_t asked)
{
	bool has_switches = false;
	FOR_EACH(counter, counters)
		has_switches |= is_only_side_band(counter->event) && counter->event->attr.context_switch;
	if (!has_switches)
		return map_side_band_between(rings, LEAST_SIDE_BAND_BYTES, MAX(asked, USUAL_RING_BYTES));
	if (asked)
		return !map_all(rings, true, asked);
	size_t size = size_for_samples(rings);
	for (; size > USUAL_RING_BYTES; size /= 2) {
		if (map_side_band_between(rings, size / 2, size))
			return true;
		FOR_EACH(ring, rings)
			ring_unmap(ring);
		if (map_all(rings, false, size / 2))
			return false;
	}
	return map_side_band_between(rings, LEAST_SWITCH_BYTES, MAX(size, USUAL_RING_BYTES));
}

/// Root in a container mostly may not.
static bool may_lock_any_amount(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	return !syscall(SYS_capget, &header, sets) && sets->effective & BIT(CAP_IPC_LOCK);
}

uint64_t rings_room_on_a_cpu(void)
{
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || may_lock_any_amount())
		return UINT64_MAX;
	return (uint64_t)kernel_setting("perf_event_mlock_kb", 0) * 1024 +
	       limit.rlim_cur / (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);
}

bool rings_have_room_for_side_band(void)
{
	return rings_room_on_a_cpu() >= USUAL_RING_BYTES + MAX(LEAST_SIDE_BAND_BYTES, page_size()) + 2 * page_size();
}

static struct stint_error *explain_map_failure(int number, size_t count, size_t bytes)
{
	size_t needed = count * (bytes + page_size()) / 1024;
	if (number != EPERM)
		return error_cure(
			error_system(number, "cannot map %zu ring%s of %zu KiB", count, plural(count), bytes / 1024),
			"Ask for less with -m.");
	struct rlimit limit = { 0 };
	getrlimit(RLIMIT_MEMLOCK, &limit);
	return error_cure(error_new(STINT_ERROR_LIMIT,
				    "%zu KiB of locked memory are needed for %zu ring%s; this user's recordings share "
				    "%ld KiB a CPU (kernel.perf_event_mlock_kb), and `ulimit -l` adds %llu KiB",
				    needed, count, plural(count), kernel_setting("perf_event_mlock_kb", 0),
				    (unsigned long long)limit.rlim_cur / 1024),
			  "%s the limit with `ulimit -l %zu`.",
			  bytes > page_size() ? "Ask for less with -m, or raise" : "Raise", needed);
}

/// A guess at what an event writes to one ring in a second, which is how long a busy machine may keep us from it.
static uint64_t bytes_a_second(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	if (attr->context_switch && !attr->write_backward)
		return LARGE_RING_BYTES;
	if (attr->write_backward || !attr->sample_period)
		return 0;
	if (attr->sample_type & (PERF_SAMPLE_STACK_USER | PERF_SAMPLE_RAW))
		return LARGE_RING_BYTES;
	uint64_t samples = attr->freq		   ? attr->sample_freq
			   : event_is_clock(event) ? NS_PER_SECOND / attr->sample_period
						   : 0;
	return samples * (attr->sample_type & PERF_SAMPLE_CALLCHAIN ? CHAINED_SAMPLE_BYTES : PLAIN_SAMPLE_BYTES);
}

/// A ring must hold a sample.
static size_t least_ring_bytes(const struct counters *counters)
{
	size_t least = page_size();
	FOR_EACH(counter, counters)
		while (least <= counter->event->attr.sample_stack_user)
			least *= 2;
	return least;
}

static struct stint_error *map_as_large_as_fits(const struct counters *counters, struct rings *rings)
{
	size_t bytes = MAX(USUAL_RING_BYTES, page_size()), least = least_ring_bytes(counters);
	uint64_t wanted = 0;
	FOR_EACH(counter, counters)
		wanted += bytes_a_second(counter->event);
	while (bytes < MIN(wanted, LARGE_RING_BYTES) &&
	       2 * bytes * count_for_samples(rings) <= MOST_BYTES_IN_LARGE_RINGS)
		bytes *= 2;
	for (int failure; (failure = map_all(rings, false, bytes)); bytes /= 2)
		if ((failure != EPERM && failure != ENOMEM) || bytes <= least)
			return explain_map_failure(failure, count_for_samples(rings), bytes);
	return NULL;
}

static struct stint_error *map_for_samples(const struct counters *counters, size_t bytes, struct rings *rings)
{
	FOR_EACH(counter, counters) {
		if (!writes_records(&counter->event->attr))
			continue;
		FOR_EACH(descriptor, &counter->descriptors) {
			struct ring *ring = SET_ADD(rings, key_of(rings, counter, descriptor));
			TRY_ALLOC(ring && VECTOR_PUSH(&ring->fds, descriptor->fd));
			ring->has_mappings |= counter->event->attr.mmap;
			ring->has_switches |= counter->event->attr.context_switch;
		}
	}
	size_t least = least_ring_bytes(counters);
	if (bytes && bytes < least)
		return error_cure(error_new(STINT_ERROR_USAGE,
					    "a ring of %zu KiB cannot hold a single copy of the stack", bytes / 1024),
				  "Give -m %zuK or more, or copy less of the stack.", least / 1024);
	if (!bytes)
		return map_as_large_as_fits(counters, rings);
	int failure = map_all(rings, false, bytes);
	return failure ? explain_map_failure(failure, count_for_samples(rings), bytes) : NULL;
}

struct stint_error *rings_map(const struct counters *counters, size_t bytes, const struct notes *notes,
			      struct rings *rings)
{
	rings->shares_side_band = counters->count == 1;
	TRY(map_for_samples(counters, bytes, rings));
	if (!map_side_band(counters, rings, bytes)) {
		rings_release(rings);
		rings->shares_side_band = true;
		TRY(map_for_samples(counters, bytes, rings));
	}
	size_t size = size_for_samples(rings);
	if (!bytes && size < USUAL_RING_BYTES)
		note(notes, NOTE_INFO, "each ring has only %zu KiB, to fit the limit on locked memory (ulimit -l)",
		     size / 1024);
	FOR_EACH(ring, rings)
		for (size_t i = 1; i < ring->fds.count; i++)
			if (ioctl(ring->fds.items[i], PERF_EVENT_IOC_SET_OUTPUT, ring->fds.items[0]))
				return error_system(errno, "cannot make events share a ring");
	return NULL;
}

void rings_release(struct rings *rings)
{
	FOR_EACH(ring, rings) {
		ring_unmap(ring);
		VECTOR_RELEASE(&ring->fds);
	}
	SET_RELEASE(rings);
}

bool rings_have_hung_up(const struct rings *rings)
{
	FOR_EACH(ring, rings)
		if (ring->hung_up < ring->fds.count)
			return false;
	return true;
}

/// Records are aligned to 8 bytes, so a header never wraps.
static size_t size_at(const struct ring *ring, uint64_t position)
{
	return load_u16(ring->data + (position & (ring->size - 1)) + offsetof(struct perf_event_header, size));
}

static void copy_out(const struct ring *ring, uint64_t position, size_t size, char *to)
{
	size_t start = position & (ring->size - 1), before_wrap = MIN(size, ring->size - start);
	memcpy(to, ring->data + start, before_wrap);
	memcpy(to + before_wrap, ring->data, size - before_wrap);
}

static uint64_t load_head(const struct ring *ring)
{
	// Acquire: the records up to the head are read only after the head is.
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
}

/// Whether a record of up to MOST bytes may have found no room, while the kernel had to keep all that came since START.
static bool has_lacked_room(const struct ring *ring, uint64_t start, size_t most)
{
	return load_head(ring) - start >= ring->size - MIN(most, ring->size / 2);
}

static void give_back(struct ring *ring, size_t size)
{
	ring->filled |= has_lacked_room(ring, ring->position, UINT16_MAX);
	ring->position += size;
	// Release: the copy is complete before the kernel may write there again.
	__atomic_store_n(&ring->page->data_tail, ring->position, __ATOMIC_RELEASE);
}

static void take_forward(struct ring *ring, size_t most, struct text *out)
{
	size_t size = load_head(ring) - ring->position;
	if (size > most)
		for (size = 0; size < most;)
			size += size_at(ring, ring->position + size);
	char *room = size ? text_room(out, size) : NULL;
	if (!room)
		return;
	copy_out(ring, ring->position, size, room);
	out->count += size;
	give_back(ring, size);
}

/// The head counts down, and the newest record lies at it.
static void take_backward(struct ring *ring, struct text *out)
{
	ioctl(ring->fds.items[0], PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
	// A record that was begun before the pause still overwrites the oldest one.
	usleep(100);
	uint64_t head = load_head(ring);
	size_t fresh = MIN(ring->position - head, ring->size), whole = 0;
	for (size_t size; whole < fresh && (size = size_at(ring, head + whole)) && size <= fresh - whole;)
		whole += size;
	char *room = text_room(out, whole);
	for (size_t done = 0, size; room && done < whole; done += size) {
		size = size_at(ring, head + done);
		if (!size || size > whole - done) {
			memmove(room, room + whole - done, done);
			whole = done;
			break;
		}
		copy_out(ring, head + done, size, room + whole - done - size);
	}
	out->count += room ? whole : 0;
	ring->position = head;
	ioctl(ring->fds.items[0], PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
}

void ring_take(struct ring *ring, size_t most, struct text *out)
{
	if (ring->key.overwrites)
		take_backward(ring, out);
	else
		take_forward(ring, most, out);
}

bool ring_may_have_filled(const struct ring *ring, uint64_t start)
{
	return has_lacked_room(ring, start, MOST_MAPPING_BYTES);
}

uint64_t ring_unread_bytes(const struct ring *ring)
{
	return load_head(ring) - ring->position;
}

const uint8_t *ring_peek(const struct ring *ring, struct text *spare)
{
	if (load_head(ring) == ring->position)
		return NULL;
	size_t start = ring->position & (ring->size - 1), size = size_at(ring, ring->position);
	if (size <= ring->size - start)
		return ring->data + start;
	spare->count = 0;
	char *room = text_room(spare, size);
	if (room)
		copy_out(ring, ring->position, size, room);
	return (const uint8_t *)room;
}

void ring_skip(struct ring *ring, const uint8_t *record)
{
	give_back(ring, load_u16(record + offsetof(struct perf_event_header, size)));
}

uint64_t event_clock_now(const struct perf_event_attr *attr)
{
	if (attr->use_clockid)
		return clock_ns(attr->clockid);
	// No system call reads the kernel's own clock. But an event that reports mappings reports that of its own ring.
	const struct perf_event_attr probe = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(probe),
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.exclude_kernel = 1,
		.mmap_data = 1,
		.sample_id_all = 1,
	};
	AUTO_CLOSE int fd = open_perf_event(&probe, 0, -1, -1, 0);
	struct ring ring = { 0 };
	if (fd < 0 || !ring_map(&ring, fd, page_size()))
		return 0;
	uint64_t time = load_head(&ring) ? load_u64(ring.data + size_at(&ring, 0) - sizeof(time)) : 0;
	ring_unmap(&ring);
	return time;
}
