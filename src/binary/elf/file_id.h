// The build ids of files, and of what is running on this machine. An id's size is 0 if there is none to be had.
#pragma once

#include "base/build_id.h"
#include "base/error.h"

/// Fails unless it is a regular ELF file. Nothing else is opened.
MUST_USE struct stint_error *build_id_of_path(const char *path, struct build_id *id);

struct build_id build_id_of_kernel(void);

/// NAME is as in /proc/modules.
struct build_id build_id_of_module(const char *name);

/// The vdso that this process has, which is that of every process of the same word size.
struct build_id build_id_of_vdso(void);

/// The image of that vdso, or NULL.
const void *vdso_image(size_t *size);

/// Reads an id in hexadecimal. False unless that is all of TEXT.
MUST_USE bool build_id_parse(const char *text, struct build_id *id);
