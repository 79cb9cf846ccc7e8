// A file that is gone, made again from the memory of a process that has loaded it.
//
// Only root may open a deleted library through /proc. The image has what the loader needs and no sections: the code,
// the unwind tables and the exported names. It has none of the process's data.
#pragma once

#include "perfdata/records.h"

/// A descriptor of the image of the file that has this mapping of code, or -1.
int memory_image_of(const struct mmap_record *mapping);
