// A command's syntax as a man page.
#pragma once

#include "cli/help/help.h"

/// It is dated SOURCE_DATE_EPOCH if that is set, so that builds can be repeated.
help_writer text_man_page;
