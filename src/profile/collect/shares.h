// Makes one profile of the shares that the workers have counted.
#pragma once

#include "base/workers.h"
#include "profile/profile.h"

/// SHARES has a profile for each worker, from collector_finish() or empty, and then that of the store of leaves. They
/// are left empty, and INTO must be so. A stack or a pile that two of them have is there twice.
MUST_USE struct stint_error *profile_join(struct profile *into, struct profile *shares, struct workers *workers);
