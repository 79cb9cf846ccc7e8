// Plain tar files, whose members are read in place. One named NAME.zst stands for NAME, and is unpacked when it is
// first opened, into a temporary file that has no name. So a name is only ever a key.
#pragma once

#include "base/part.h"
#include "base/words.h"

enum {
	TAR_BLOCK = 512,
	TAR_MOST_MEMBERS = 1 << 20,
	/// Of the names that we write.
	TAR_MOST_NAME_BYTES = 100,
};

#define TAR_SQUEEZED_SUFFIX ".zst"

struct tar_member {
	/// Without a leading "./" or that suffix.
	const char *name;
	uint64_t offset, size, modified_seconds;
	/// The file ends inside it, and `size` is what is left.
	bool cut;
	/// It had the suffix, and `size` is that of its frame.
	bool is_squeezed;
};

/// The regular files of an archive, in their order. It does not change, so any thread may use it.
struct tar {
	SET_OF(struct tar_member);
	int fd;
	const char *path;
	/// Where the headers stopped making sense, or 0 if they led to the end mark.
	uint64_t damaged_at;
	struct arena names;
	/// It has a lock of its own.
	struct tar_scratch *scratch;
};

/// Whether SIZE bytes begin a tar file.
bool tar_begins(const void *bytes, size_t size);

/// Reads the headers through a copy of FD. PATH is for messages.
MUST_USE struct stint_error *tar_open(int fd, const char *path, struct tar **out);
void tar_free(struct tar *tar);
DEFINE_OWNED(tar)

/// The last member of this name, or NULL.
const struct tar_member *tar_find(const struct tar *tar, const char *name);
MUST_USE struct stint_error *tar_open_member(const struct tar *tar, const struct tar_member *member,
					     struct file_part *part);

/// Writing: each member is a header, its bytes and their padding, and an end mark follows the last.
MUST_USE struct stint_error *tar_write_header(int fd, const char *path, const struct tar_member *member);
MUST_USE struct stint_error *tar_write_padding(int fd, const char *path, uint64_t size);
MUST_USE struct stint_error *tar_write_end(int fd, const char *path);
