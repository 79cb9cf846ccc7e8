// Names a frame of a JVM's generated code on x86-64, and steps to its caller.
//
// A compiled method's frame has a fixed size, and an interpreted one's hangs from the frame pointer. Code that was
// interrupted may be making or leaving its frame, which its instructions tell. A caller is believed only if its address
// is one that a call returns to.
#pragma once

#include "record/runtimes/jvm/code_cache.h"
#include "record/runtimes/jvm/inlining.h"
#include "unwind/copy_walk.h"

#define UNKNOWN_JAVA "[unknown Java]"

/// All that is known of one JVM. Zero it, and fill in the reader.
struct jvm {
	struct jvm_reader reader;
	struct jvm_cache cache;
	struct inlining inlining;
	/// Where Java's code returns to the stub by which the JVM calls it.
	uint64_t call_stub_return;
	/// libjvm's own code.
	uint64_t library_start, library_end;
	/// Stacks whose outer frames were in the heap.
	uint64_t cut_virtual_stacks;
};

void jvm_release(struct jvm *jvm);

/// Finds the code cache. False if the JVM has not come that far, or has ended. WAS_RUNNING: before the recording.
MUST_USE bool jvm_locate(struct jvm *jvm, bool was_running);

/// Unless it declines, PLACES gets at least one.
enum guided_step jvm_step(struct jvm *jvm, struct round_time time, struct stack_frame *frame,
			  struct java_places *places);
