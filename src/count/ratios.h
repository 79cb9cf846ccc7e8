// What each count means beside another: instructions per cycle, a miss rate, or how often it happens.
#pragma once

#include "count/sheet.h"

void sheet_find_ratios(struct sheet *sheet);
