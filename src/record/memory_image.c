#include "record/memory_image.h"

#include "base/file.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
	MOST_MAPS_BYTES = 64 << 20,
	MOST_IMAGE_BYTES = 256 << 20,
	MOST_SEGMENTS = 64,
	MOST_DYNAMIC_ENTRIES = 256,
};

struct imaging {
	int memory, image;
	/// Added to the file's addresses.
	uint64_t base;
};

static void imaging_release(struct imaging *imaging)
{
	auto_close(&imaging->memory);
	auto_close(&imaging->image);
}

/// Where the process has the start of the file, or 0 if the mapping is no longer there.
static uint64_t find_header(const struct mmap_record *mapping)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/maps", mapping->pid);
	SCOPED(text) maps = { 0 };
	OWNED(stint_error) error = file_read_all(path, MOST_MAPS_BYTES, &maps);
	char *rest = error ? NULL : (char *)text_string(&maps);
	uint64_t header = 0, header_inode = 0;
	// START-END PERMISSIONS OFFSET DEVICE INODE PATH
	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		uint64_t start = strtoull(line, &line, 16), end = strtoull(line + !!*line, &line, 16);
		uint64_t offset = strtoull(strchrnul(line + !!*line, ' '), &line, 16);
		uint64_t inode = strtoull(strchrnul(line + !!*line, ' '), NULL, 10);
		if (!offset && inode && inode != header_inode) {
			header = start;
			header_inode = inode;
		}
		if (mapping->start >= start && mapping->start < end)
			return inode == header_inode && (mapping->build_id.size || inode == mapping->inode) ? header
													    : 0;
	}
	return 0;
}

static bool read_memory(const struct imaging *imaging, uint64_t address, void *bytes, size_t size)
{
	return pread(imaging->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static bool copy_segment(const struct imaging *imaging, const ElfW(Phdr) * segment)
{
	if (lseek(imaging->image, (off_t)segment->p_offset, SEEK_SET) < 0)
		return false;
	char bytes[1 << 16];
	for (uint64_t done = 0; done < segment->p_filesz; done += sizeof(bytes)) {
		size_t size = MIN(sizeof(bytes), segment->p_filesz - done);
		if (!read_memory(imaging, imaging->base + segment->p_vaddr + done, bytes, size) ||
		    write(imaging->image, bytes, size) != (ssize_t)size)
			return false;
	}
	return true;
}

/// glibc has turned some of its addresses into those of the process.
static bool copy_dynamic(const struct imaging *imaging, const ElfW(Phdr) * segment)
{
	ElfW(Dyn) entries[MOST_DYNAMIC_ENTRIES];
	size_t size = MIN(sizeof(entries), segment->p_filesz);
	if (!read_memory(imaging, imaging->base + segment->p_vaddr, entries, size))
		return false;
	for (size_t i = 0; i < size / sizeof(*entries); i++)
		if (entries[i].d_un.d_ptr - imaging->base < UINT32_MAX)
			entries[i].d_un.d_ptr -= imaging->base;
	return pwrite(imaging->image, entries, size, (off_t)segment->p_offset) == (ssize_t)size;
}

static bool copy_segments(struct imaging *imaging, uint64_t header, const ElfW(Phdr) * segments, size_t count)
{
	uint64_t size = 0;
	for (const ElfW(Phdr) *segment = segments + count; segment-- > segments;) {
		if (segment->p_offset > MOST_IMAGE_BYTES || segment->p_filesz > MOST_IMAGE_BYTES)
			return false;
		size = MAX(size, segment->p_offset + segment->p_filesz);
		if (segment->p_type == PT_LOAD)
			imaging->base = header - (segment->p_vaddr - segment->p_offset);
	}
	bool is_copied = !ftruncate(imaging->image, (off_t)size);
	for (const ElfW(Phdr) *segment = segments; is_copied && segment < segments + count; segment++) {
		if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W))
			is_copied = copy_segment(imaging, segment);
		else if (segment->p_type == PT_DYNAMIC)
			is_copied = copy_dynamic(imaging, segment);
	}
	return is_copied;
}

int memory_image_of(const struct mmap_record *mapping)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%d/mem", mapping->pid);
	SCOPED(imaging) imaging = { open(path, O_RDONLY | O_CLOEXEC), -1 };
	uint64_t start = imaging.memory < 0 ? 0 : find_header(mapping);
	ElfW(Ehdr) header;
	ElfW(Phdr) segments[MOST_SEGMENTS];
	if (!start || !read_memory(&imaging, start, &header, sizeof(header)) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phentsize != sizeof(*segments) ||
	    header.e_phnum > MOST_SEGMENTS ||
	    !read_memory(&imaging, start + header.e_phoff, segments, header.e_phnum * sizeof(*segments)))
		return -1;
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	imaging.image = memfd_create("image", MFD_CLOEXEC);
	bool is_made = imaging.image >= 0 && copy_segments(&imaging, start, segments, header.e_phnum) &&
		       pwrite(imaging.image, &header, sizeof(header), 0) == sizeof(header);
	return is_made ? take_fd(&imaging.image) : -1;
}
