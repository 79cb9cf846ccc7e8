#include "render/script/pipe_pages.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>

enum {
	HUGE_PAGE = 2 << 20,
	/// It has a whole huge page wherever it lies.
	MAPPED_BYTES = 2 * HUGE_PAGE,
	/// Less is not worth a page.
	MOST_OPENING_BYTES = HUGE_PAGE
};

static bool map_page(struct pipe_pages *pages, int fd)
{
	if (fcntl(fd, F_GETPIPE_SZ) < 0)
		return false;
	char *mapping = mmap(NULL, MAPPED_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (mapping == MAP_FAILED)
		return false;
	pages->mapping = mapping;
	pages->page = mapping + -(uintptr_t)mapping % HUGE_PAGE;
	return !madvise(pages->page, HUGE_PAGE, MADV_HUGEPAGE);
}

static bool take_fresh_page(struct pipe_pages *pages, int fd)
{
	if (pages->page ? madvise(pages->page, HUGE_PAGE, MADV_DONTNEED) : !map_page(pages, fd))
		return false;
	pages->used = 0;
	// Only in a huge page does the first byte bring the middle with it.
	*(volatile char *)pages->page = 0;
	unsigned char residence;
	return !mincore(pages->page + HUGE_PAGE / 2, 1, &residence) && residence & 1;
}

/// How many of the bytes it gave. After a failure, write() is left to name the cause.
static size_t give(struct pipe_pages *pages, int fd, const char *bytes, size_t size)
{
	if ((!pages->page || pages->used == HUGE_PAGE) && !take_fresh_page(pages, fd))
		return 0;
	size = MIN(size, HUGE_PAGE - pages->used);
	char *copy = memcpy(pages->page + pages->used, bytes, size);
	pages->used += size;
	size_t given = 0;
	for (ssize_t step; given < size; given += step)
		if ((step = TEMP_FAILURE_RETRY(vmsplice(fd, &(struct iovec){ copy + given, size - given }, 1, 0))) <= 0)
			break;
	return given;
}

struct stint_error *pipe_pages_flush(struct pipe_pages *pages, struct text *text, int fd)
{
	if (pages->opening_bytes < MOST_OPENING_BYTES) {
		pages->opening_bytes += text->count;
		return text_flush(text, fd);
	}
	TRY_ALLOC(!text->failed);
	size_t done = 0, size = text->count;
	text->count = 0;
	while (done < size && !pages->is_refused) {
		size_t given = give(pages, fd, text->items + done, size - done);
		pages->is_refused = !given;
		done += given;
	}
	return done < size ? file_write(fd, text->items + done, size - done, "the output") : NULL;
}

void pipe_pages_release(struct pipe_pages *pages)
{
	if (pages->mapping)
		munmap(pages->mapping, MAPPED_BYTES);
	*pages = (struct pipe_pages){ 0 };
}
