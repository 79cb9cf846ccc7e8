// The page with its style and code, as `embed` puts them together when stint is built.
#pragma once

/// Text, in which PAGE_PROFILE_MARK stands for the profile.
extern const unsigned char page_template[];

#define PAGE_PROFILE_MARK "@PROFILE@"
