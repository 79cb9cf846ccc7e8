// The heap of a command that reads a recording.
#pragma once

/// Has the heap use huge pages, and keep what is freed. Faulting memory in by small pages, and handing it back, would
/// take a fifth of a report's time. Call it before any thread starts.
void tune_heap(void);
