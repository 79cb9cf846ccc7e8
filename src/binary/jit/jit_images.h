// Writes each function of a jitdump as a file of its own, for readers that know only ELF.
#pragma once

#include "base/text.h"
#include "binary/binary.h"

/// One of those files, and where and from when it is to be taken as mapped.
struct jit_image {
	const char *path;
	struct build_id id;
	/// The time is as the dump has it.
	uint64_t time, address, length;
};

typedef struct stint_error *jit_image_storer(void *context, const char *path, const struct text *contents);
typedef struct stint_error *jit_image_taker(void *context, const struct jit_image *image);

/// BINARY stands for the dump. The files are called jitted-PID-INDEX.so, and go beside it, or into the working folder
/// if there is no writing there. A name that another function has gains a part of the build id. STORE writes each. TAKE
/// is called for each load and move, in time order.
MUST_USE struct stint_error *jit_images_write(struct binary *binary, jit_image_storer *store, jit_image_taker *take,
					      void *context);
