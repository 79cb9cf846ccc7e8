// The page with its style and code, as `embed` puts them together when stint is built.
#pragma once

#include <stddef.h>

/// Text for base/packed.h, in which PAGE_PARTS_MARK stands for the elements that carry the data.
extern const unsigned char page_template[];
extern const size_t page_template_size;

#define PAGE_PARTS_MARK "@PARTS@"
