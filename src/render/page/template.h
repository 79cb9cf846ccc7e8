// The page with its style and code, as `embed` puts them together when stint is built.
#pragma once

/// Text, in which PAGE_PARTS_MARK stands for the elements that carry the data.
extern const unsigned char page_template[];

#define PAGE_PARTS_MARK "@PARTS@"
