#include "jvm_image.h"
#include "unit.h"

#include <elf.h>

enum {
	STACK = 0x70000000,
	NATIVE_CALLER = 0x400000,
	/// In words.
	MAIN_POINTER = 24,
	STUB_POINTER = 30,
};

#define CALLERS "org.App.inlined:3 org.App.caller:5 org.App.main:5 call_stub:0 native"

static uint64_t present;

static uint64_t now(void)
{
	return present;
}

struct scene {
	struct image image;
	struct strings names;
	struct jvm jvm;
	uint64_t stack[32];
	struct text walked;
};

/// The stack is that of the leaf, under its caller, under main() in the interpreter.
static void set_scene(struct scene *scene, unsigned version)
{
	struct image *image = &scene->image;
	make_image(image, version);
	present = 100;
	uint64_t *stack = scene->stack,
		 body = load_u64(image->bytes + (image->main_method - BASE) + image->of[JVM_METHOD_BODY]);
	memset(stack, 0, sizeof(scene->stack));
	stack[5] = code_of(image, CALLER_BLOB) + RETURN_AT;
	stack[10] = STACK + 8 * MAIN_POINTER;
	stack[11] = code_of(image, INTERPRETER_BLOB) + RETURN_AT;
	stack[MAIN_POINTER - 8] = body + STRUCT_BYTES + 6;
	stack[MAIN_POINTER - 3] = image->main_method;
	stack[MAIN_POINTER - 1] = STACK + 8 * (MAIN_POINTER + 2);
	stack[MAIN_POINTER] = STACK + 8 * STUB_POINTER;
	stack[MAIN_POINTER + 1] = code_of(image, STUB_BLOB) + RETURN_AT;
	stack[STUB_POINTER + 1] = NATIVE_CALLER;
}

static struct stint_error *open_scene(struct scene *scene)
{
	struct jvm *jvm = &scene->jvm;
	*jvm = (struct jvm){ { { read_image, &scene->image }, .now = now, .names = &scene->names } };
	TRY(jvm_layout_read(&jvm->reader.memory, find_in_image, &scene->image, &jvm->reader.layout));
	return jvm_locate(jvm, false) ? NULL : error_new(STINT_ERROR_DAMAGED, "no code cache");
}

static const char *walk_from(struct scene *scene, uint64_t pc, uint64_t others, struct round_time time)
{
	static const struct architecture x86_64 = { EM_X86_64, X86_64_FRAME_POINTER, X86_64_STACK_POINTER, X86_64_PC };
	struct stack_frame frame = { &x86_64,
				     .known = BIT(X86_64_PC + 1) - 1,
				     .was_interrupted = true,
				     .stack = (const uint8_t *)scene->stack,
				     .stack_start = STACK,
				     .stack_size = sizeof(scene->stack) };
	for (size_t i = 0; i < X86_64_PC; i++)
		frame.registers[i] = others;
	frame.registers[X86_64_STACK_POINTER] = STACK;
	frame.registers[X86_64_PC] = pc;
	scene->walked.count = 0;
	enum guided_step step = STEP_TAKEN;
	for (size_t depth = 0; step == STEP_TAKEN; depth++) {
		// Each step but the first must lead up the stack.
		assert_true(depth <= sizeof(scene->stack));
		struct java_places places;
		step = jvm_step(&scene->jvm, time, &frame, &places);
		assert_true(step == STEP_DECLINED || (places.count && places.count <= MOST_INLINED));
		for (size_t i = 0; step != STEP_DECLINED && i < places.count; i++)
			text_format(&scene->walked, "%s:%d ", places.items[i].function, (int)places.items[i].line);
	}
	text_put(&scene->walked,
		 step == STEP_DECLINED && frame.registers[X86_64_PC] == NATIVE_CALLER ? "native" : "cut");
	return text_string(&scene->walked);
}

static const char *walk(struct scene *scene, uint64_t time)
{
	return walk_from(scene, code_of(&scene->image, LEAF_BLOB) + 20, 0, (struct round_time){ time, time });
}

static int begin(void **state)
{
	return !(*state = calloc(1, sizeof(struct scene)));
}

static int end(void **state)
{
	struct scene *scene = *state;
	jvm_release(&scene->jvm);
	strings_release(&scene->names);
	text_release(&scene->walked);
	free(scene);
	return 0;
}

static void both_kinds_of_layout_give_the_whole_stack(void **state)
{
	struct scene *scene = *state;
	for (unsigned version = 17; version <= 25; version += 8) {
		jvm_release(&scene->jvm);
		set_scene(scene, version);
		assert_ok(open_scene(scene));
		assert_string_equal(walk(scene, 90), "org.App.leaf:0 " CALLERS);
	}
}

static void a_jvm_that_is_too_old_or_too_different_is_refused(void **state)
{
	struct scene *scene = *state;
	set_scene(scene, 17);
	PUT(&scene->image, 0, VERSION, 11, 4);
	assert_fails_with(open_scene(scene), "older than Java 17");
	set_scene(scene, 25);
	*(char *)memmem(scene->image.bytes, IMAGE_BYTES, "_segmap", 7) = 'x';
	assert_fails_with(open_scene(scene), "Java 25 has a layout that stint does not know");
	scene->image.symbol_count = 0;
	assert_fails_with(open_scene(scene), "lacks HotSpot's tables");
}

static void code_that_takes_the_place_of_another_is_not_believed_for_earlier_samples(void **state)
{
	struct scene *scene = *state;
	set_scene(scene, 25);
	assert_ok(open_scene(scene));
	walk(scene, 90);
	put_compiled(&scene->image, LEAF_BLOB, "later", 3);
	present = 200;
	assert_string_equal(walk(scene, 95), "org.App.leaf:0 " CALLERS);
	assert_string_equal(walk(scene, 150), UNKNOWN_JAVA ":0 cut");
	present = 300;
	assert_string_equal(walk(scene, 190), UNKNOWN_JAVA ":0 cut");
	assert_string_equal(walk(scene, 210), "org.App.later:0 " CALLERS);
}

static void code_that_is_first_read_after_an_unloading_is_not_believed_for_earlier_samples(void **state)
{
	struct scene *scene = *state;
	set_scene(scene, 25);
	assert_ok(open_scene(scene));
	put(&scene->image, scene->image.unloaded, 1, 8);
	assert_string_equal(walk(scene, 90), UNKNOWN_JAVA ":0 cut");
	present = 200;
	assert_string_equal(walk(scene, 110), "org.App.leaf:0 " CALLERS);
}

static void what_was_read_names_the_last_samples_of_a_jvm_that_has_ended(void **state)
{
	struct scene *scene = *state;
	set_scene(scene, 17);
	assert_ok(open_scene(scene));
	walk(scene, 90);
	scene->image.has_ended = true;
	present = 200;
	assert_string_equal(walk(scene, 150), "org.App.leaf:0 " CALLERS);
	scene->stack[MAIN_POINTER - 3] += 8;
	assert_non_null(strstr(walk(scene, 150), "caller:5 " UNKNOWN_JAVA ":0 call_stub:0 native"));
}

static void a_jvm_that_was_unloading_classes_when_it_ended_has_no_last_names(void **state)
{
	struct scene *scene = *state;
	set_scene(scene, 17);
	assert_ok(open_scene(scene));
	walk(scene, 90);
	put(&scene->image, scene->image.unloaded, 1, 8);
	present = 200;
	assert_string_equal(walk(scene, 150), "org.App.leaf:0 " CALLERS);
	scene->image.has_ended = true;
	present = 300;
	assert_string_equal(walk(scene, 250), UNKNOWN_JAVA ":0 cut");
}

/// Something that a number in the JVM or on its stack could be mistaken for.
static uint64_t tempting(const struct scene *scene, uint64_t old, uint64_t *seed)
{
	uint64_t number = next_random(seed);
	const uint64_t choices[] = {
		0,
		UINT64_MAX - number % 64,
		number % 600,
		old + number % 17 - 8,
		old ^ BIT(number % 64),
		BASE + number % scene->image.used / 8 * 8,
		STACK + number % 40 * 8,
		code_of(&scene->image, number % BLOB_COUNT) +
			(number & 64 ? RETURN_AT : number / 128 % (CODE_BYTES + 8)),
	};
	return choices[next_random(seed) % COUNT_OF(choices)];
}

static void damage(struct scene *scene, uint64_t *seed)
{
	struct image *image = &scene->image;
	for (size_t left = 1 + next_random(seed) % 8; left; left--) {
		size_t which = next_random(seed) % image->stored_count;
		uint8_t *at = image->bytes + image->stored[which].at;
		uint64_t value = tempting(scene, load_u64(at), seed);
		memcpy(at, &value, image->stored[which].size);
	}
	uint64_t *word = &scene->stack[next_random(seed) % COUNT_OF(scene->stack)];
	*word = tempting(scene, *word, seed);
}

static void damaged_structures_end_a_walk_and_nothing_else(void **state)
{
	struct scene *scene = *state;
	size_t whole = 0, cut = 0;
	for (uint64_t trial = 0, seed = 1; trial < 2000; trial++) {
		jvm_release(&scene->jvm);
		set_scene(scene, trial % 2 ? 17 : 25);
		if (trial % 4 < 2)
			damage(scene, &seed);
		OWNED(stint_error) error = open_scene(scene);
		// It goes on changing under what was read before.
		for (size_t change = 0; !error && change < 8; change++, present += 10) {
			damage(scene, &seed);
			*(ends_with(walk(scene, present), "native") ? &whole : &cut) += 1;
			for (enum blob blob = 0; blob < BLOB_COUNT; blob++)
				walk_from(scene, code_of(&scene->image, blob) + next_random(&seed) % 100,
					  tempting(scene, 0, &seed), (struct round_time){ present, present });
			assert_false(scene->jvm.reader.failed);
		}
	}
	assert_true(whole > 1000 && cut > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
#define TEST(name) cmocka_unit_test_setup_teardown(name, begin, end)
		TEST(both_kinds_of_layout_give_the_whole_stack),
		TEST(a_jvm_that_is_too_old_or_too_different_is_refused),
		TEST(code_that_takes_the_place_of_another_is_not_believed_for_earlier_samples),
		TEST(code_that_is_first_read_after_an_unloading_is_not_believed_for_earlier_samples),
		TEST(what_was_read_names_the_last_samples_of_a_jvm_that_has_ended),
		TEST(a_jvm_that_was_unloading_classes_when_it_ended_has_no_last_names),
		TEST(damaged_structures_end_a_walk_and_nothing_else),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
