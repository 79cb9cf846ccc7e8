// Turns what a machine of the other byte order wrote into ours, in place. Fields that do not fit are left alone.
#pragma once

#include "perfdata/recording.h"

void swap_attr(uint8_t *attr, size_t size);

/// Swaps what follows a record's header, which must be ours already. EVENT is NULL for a record of the tool's.
void swap_record_body(const struct recorded_event *event, uint8_t *record);
