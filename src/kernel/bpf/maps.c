#include "kernel/bpf/maps.h"

#include "kernel/open_errors.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum {
	LEAST_RING_BYTES = 128 << 10,
	/// A CPU's locked memory is for up to three of these rings, and for those of the events, which are mapped last.
	SHARES_OF_ROOM = 4,
};

bool map_put(int map, int32_t key, int32_t value)
{
	union bpf_attr request;
	memset(&request, 0, sizeof(request));
	request.map_fd = map;
	request.key = (uintptr_t)&key;
	request.value = (uintptr_t)&value;
	return !syscall(SYS_bpf, BPF_MAP_UPDATE_ELEM, &request, sizeof(request));
}

void *map_share(int map, size_t bytes)
{
	void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
	return memory == MAP_FAILED ? NULL : memory;
}

void map_unshare(void *memory, size_t bytes)
{
	if (memory)
		munmap(memory, bytes);
}

struct stint_error *output_ring_open(struct perf_event_attr attr, int cpu, size_t bytes, int map, struct ring *ring)
{
	TRY_ALLOC(ring && VECTOR_RESERVE(&ring->fds, 1));
	for (uint64_t share = rings_room_on_a_cpu() / SHARES_OF_ROOM; bytes > MAX(share, LEAST_RING_BYTES);)
		bytes /= 2;
	attr.wakeup_watermark = MIN(attr.wakeup_watermark, bytes / 4);
	attr.type = PERF_TYPE_SOFTWARE;
	attr.size = sizeof(attr);
	attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	attr.sample_period = 1;
	attr.inherit = attr.disabled = attr.enable_on_exec = attr.exclude_kernel = 0;
	int fd = open_perf_event(&attr, -1, cpu, -1, 0);
	if (fd < 0)
		return error_system(errno, "cannot open the BPF program's output on CPU %d", cpu);
	ring->fds.items[ring->fds.count++] = fd;
	ring->key = (struct ring_key){ cpu, -1 };
	for (; !ring_map(ring, fd, bytes); bytes /= 2)
		if (bytes <= LEAST_RING_BYTES)
			return error_cure(error_system(errno, "cannot map the BPF program's output"),
					  "Raise the limit on locked memory with `ulimit -l`.");
	return map_put(map, cpu, fd) ? NULL : error_system(errno, "cannot give the BPF program its output");
}

void output_ring_close(struct ring *ring)
{
	ring_unmap(ring);
	FOR_EACH(fd, &ring->fds)
		close(*fd);
	VECTOR_RELEASE(&ring->fds);
}
