#include "kernel/calls/calls.h"

#include <inttypes.h>
#include <sys/syscall.h>

static const uint8_t shapes[CALL_NUMBERS] = {
	[SYS_read] = SHAPE_READ,
	[SYS_readv] = SHAPE_READ,
	[SYS_pread64] = SHAPE_DESCRIPTOR,
	[SYS_preadv] = SHAPE_DESCRIPTOR,
	[SYS_preadv2] = SHAPE_DESCRIPTOR,
	[SYS_write] = SHAPE_DESCRIPTOR,
	[SYS_writev] = SHAPE_DESCRIPTOR,
	[SYS_pwrite64] = SHAPE_DESCRIPTOR,
	[SYS_pwritev] = SHAPE_DESCRIPTOR,
	[SYS_pwritev2] = SHAPE_DESCRIPTOR,
	[SYS_recvfrom] = SHAPE_DESCRIPTOR,
	[SYS_recvmsg] = SHAPE_DESCRIPTOR,
	[SYS_recvmmsg] = SHAPE_DESCRIPTOR,
	[SYS_sendto] = SHAPE_DESCRIPTOR,
	[SYS_sendmsg] = SHAPE_DESCRIPTOR,
	[SYS_sendmmsg] = SHAPE_DESCRIPTOR,
	[SYS_accept] = SHAPE_DESCRIPTOR,
	[SYS_accept4] = SHAPE_DESCRIPTOR,
	[SYS_fsync] = SHAPE_DESCRIPTOR,
	[SYS_fdatasync] = SHAPE_DESCRIPTOR,
#ifdef SYS_sync_file_range
	[SYS_sync_file_range] = SHAPE_DESCRIPTOR,
#endif
	[SYS_flock] = SHAPE_DESCRIPTOR,
	[SYS_fcntl] = SHAPE_DESCRIPTOR,
	[SYS_ioctl] = SHAPE_DESCRIPTOR,
	[SYS_fallocate] = SHAPE_DESCRIPTOR,
	[SYS_ftruncate] = SHAPE_DESCRIPTOR,
	[SYS_getdents64] = SHAPE_DESCRIPTOR,
	[SYS_readahead] = SHAPE_DESCRIPTOR,
	[SYS_vmsplice] = SHAPE_DESCRIPTOR,
	[SYS_mq_timedreceive] = SHAPE_DESCRIPTOR,
	[SYS_mq_timedsend] = SHAPE_DESCRIPTOR,
	[SYS_sendfile] = SHAPE_COPY,
	[SYS_tee] = SHAPE_COPY,
	[SYS_splice] = SHAPE_SPLICE,
	[SYS_copy_file_range] = SHAPE_SPLICE,
	[SYS_connect] = SHAPE_CONNECT,
	[SYS_ppoll] = SHAPE_POLL,
	[SYS_pselect6] = SHAPE_SELECT,
	[SYS_epoll_pwait] = SHAPE_EPOLL,
	[SYS_epoll_pwait2] = SHAPE_EPOLL,
	[SYS_futex] = SHAPE_FUTEX,
	[SYS_wait4] = SHAPE_WAIT4,
	[SYS_waitid] = SHAPE_WAITID,
	[SYS_clone] = SHAPE_CLONE,
	[SYS_clone3] = SHAPE_CLONE3,
	[SYS_nanosleep] = SHAPE_SLEEP,
	[SYS_clock_nanosleep] = SHAPE_CLOCK_SLEEP,
	[SYS_rt_sigsuspend] = SHAPE_SIGNAL,
#ifdef __x86_64__
	[SYS_poll] = SHAPE_POLL,
	[SYS_select] = SHAPE_SELECT,
	[SYS_epoll_wait] = SHAPE_EPOLL,
	[SYS_vfork] = SHAPE_VFORK,
	[SYS_pause] = SHAPE_SIGNAL,
#endif
};

enum call_shape call_shape(uint64_t number)
{
	return number < CALL_NUMBERS ? shapes[number] : SHAPE_PLAIN;
}

const char *call_name(uint64_t number)
{
	static const char names[][32] = {
#define CALL(name) [SYS_##name] = #name,
#include "kernel/calls/call_list.h"
	};
	return number < COUNT_OF(names) ? names[number] : "";
}

void text_call_name(struct text *out, uint64_t number)
{
	if (*call_name(number))
		text_put(out, call_name(number));
	else
		text_format(out, "system call %" PRIu64, number);
}
