// Java's methods: their names, source files and lines.
//
// A class can be unloaded, and its memory given to another. So a method that is known is believed for a sample only
// once it has been seen unchanged after that sample, and a new one only if no class has been unloaded since.
//
// An unloading goes unnoticed just after attaching, and under -XX:-UsePerfData.
#pragma once

#include "base/text.h"
#include "base/words.h"
#include "record/round_time.h"
#include "record/runtimes/jvm/layout.h"

/// A frame as it is shown. The strings are interned. An unknown line is 0.
struct java_place {
	const char *function, *file;
	uint64_t line;
};

struct java_method {
	/// The address of its Method.
	uint64_t key;
	/// The way from there to its names. A method that takes its place differs in some of these.
	struct method_identity {
		uint64_t body, pool, class_name, class_hash, name;
	} identity;
	/// It was last seen so at `checked`. Samples before `doubted_until` may be of a method that was there before.
	uint64_t checked, doubted_until;
	const char *function, *file;
	uint64_t bytecode;
	uint32_t bytecode_size, lines_size;
	uint8_t *lines;
};

/// The JVM's count of the classes that it has unloaded.
struct unloadings {
	/// Its address is 0 under -XX:-UsePerfData.
	uint64_t counter, count;
	/// When it was last read, and when it was last found to have changed.
	uint64_t checked, noticed;
};

/// What every part of the reading of one JVM needs.
struct jvm_reader {
	struct jvm_memory memory;
	struct jvm_layout layout;
	uint64_t (*now)(void);
	/// Not owned. It outlives the process.
	struct strings *names;
	struct unloadings unloadings;
	SET(struct java_method) methods;
	struct text buffer;
	bool has_ended;
	/// There was no memory for something, which is then unknown.
	bool failed;
};

void jvm_reader_release(struct jvm_reader *reader);

/// A time since which no class has been unloaded.
uint64_t jvm_last_unloading(struct jvm_reader *reader);

/// Whether the JVM has ended, and what was last SEEN then can stand for what it had in its last moments.
bool jvm_kept_to_its_end(struct jvm_reader *reader, uint64_t seen);

/// The method that was at ADDRESS at that time, until the next call; or NULL if that is not known.
const struct java_method *java_method_at(struct jvm_reader *reader, uint64_t address, struct round_time time);

/// The place of the bytecode with this index.
struct java_place java_method_place(const struct jvm_reader *reader, const struct java_method *method, uint32_t index);
