#include "kernel/calls/signatures.h"

#include "kernel/calls/calls.h"

#include <stdio.h>
#include <sys/utsname.h>

static const struct {
	char word[8];
	uint8_t form, detail;
} forms[] = {
	{ "x", FORM_HEX },
	{ "bits", FORM_BITS },
	{ "d", FORM_INT },
	{ "u", FORM_UNSIGNED },
	{ "l", FORM_LONG },
	{ "z", FORM_SIZE },
	{ "o", FORM_OCTAL },
	{ "number", FORM_NUMBER },
	{ "pid", FORM_PID },
	{ "fd", FORM_DESCRIPTOR, DETAIL_OF_DESCRIPTOR },
	{ "at", FORM_FOLDER, DETAIL_OF_DESCRIPTOR },
	{ "option", FORM_SOCKET_OPTION },
	{ "s", FORM_HEX, DETAIL_OF_STRING },
	{ "address", FORM_HEX, DETAIL_OF_ADDRESS },
	{ "peer", FORM_HEX, DETAIL_OF_RETURNED_ADDRESS },
	{ "data", FORM_DATA, DETAIL_OF_BYTES },
	{ "text", FORM_HEX, DETAIL_OF_RETURNED_PATH },
	{ "time", FORM_HEX, DETAIL_OF_TIME },
	{ "pair", FORM_HEX, DETAIL_OF_TWO_INTS },
	{ "status", FORM_HEX, DETAIL_OF_STATUS },
	{ "argv", FORM_HEX, DETAIL_OF_COMMAND_LINE },
};

static size_t word_length(const char *word)
{
	return strcspn(word, " \n");
}

static struct syscall_argument read_argument(const char *word, bool is_arm64)
{
	struct syscall_argument argument = { 0 };
	int length = (int)strcspn(word, ": \n");
	argument.label_length = snprintf(argument.label, sizeof(argument.label), "%.*s: ", length, word);
	if (word[length] != ':')
		return argument;
	const char *how = word + length + 1;
	char name[32];
	snprintf(name, sizeof(name), "%.*s", (int)word_length(how), how);
	for (size_t i = 0; i < COUNT_OF(forms); i++) {
		if (!strcmp(forms[i].word, name)) {
			argument.form = forms[i].form;
			argument.detail = forms[i].detail;
			return argument;
		}
	}
	argument.constants = constant_set_named(is_arm64 && !strcmp(name, "open") ? "open_arm64" : name);
	argument.enum_name = argument.constants ? NULL : how + strlen("enum.");
	argument.form = argument.constants ? FORM_CONSTANTS : FORM_ENUM;
	return argument;
}

static void read_signature(struct syscall_table *table, const char *line, bool is_arm64)
{
	struct syscall call = { .result_form = FORM_LONG };
	size_t number = 0;
	memcpy(call.name, line, word_length(line));
	while (number < CALL_NUMBERS && (*call.name != *table->calls[number].name ||
					 memcmp(call.name, table->calls[number].name, sizeof(call.name)) != 0))
		number++;
	for (const char *word = line + word_length(line); *word++ == ' '; word += word_length(word)) {
		if (*word == '#')
			number = strtoul(word + 1, NULL, 10);
		else if (*word == '=')
			call.result_form = read_argument(word, is_arm64).form;
		else
			call.arguments[call.argument_count++] = read_argument(word, is_arm64);
	}
	call.never_returns = !strcmp(call.name, "exit") || !strcmp(call.name, "exit_group");
	// The kernel's CLONE_BACKWARDS.
	if (is_arm64 && !strcmp(call.name, "clone")) {
		struct syscall_argument child = call.arguments[3];
		call.arguments[3] = call.arguments[4];
		call.arguments[4] = child;
	}
	if (number < CALL_NUMBERS)
		table->calls[number] = call;
}

struct stint_error *syscall_table_new(const char *machine, struct syscall_table **out)
{
	struct utsname system = { 0 };
	uname(&system);
	machine = machine ?: system.machine;
	bool is_arm64 = !strcmp(machine, "aarch64") || !strcmp(machine, "arm64");
	if (!is_arm64 && strcmp(machine, system.machine) != 0)
		return error_cure(
			error_new(STINT_ERROR_UNSUPPORTED, "this stint lacks the system calls of %s", machine),
			"Read the recording on such a machine, or see their numbers with `stint script`.");
	struct syscall_table *table = calloc(1, sizeof(*table));
	TRY_ALLOC(table);
	struct syscall unknown = { .argument_count = SYSCALL_ARGUMENTS, .result_form = FORM_LONG };
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		unknown.arguments[i] = read_argument((char[]){ 'a', 'r', 'g', (char)('0' + i), '\0' }, is_arm64);
	for (size_t number = 0; number < CALL_NUMBERS; number++) {
		const char *name = is_arm64 ? arm64_call_name(number) : call_name(number);
		table->calls[number] = unknown;
		memcpy(table->calls[number].name, name, strlen(name) + 1);
	}
	for (const char *line = syscall_signatures; *line; line = strchr(line, '\n') + 1)
		read_signature(table, line, is_arm64);
	*out = table;
	return NULL;
}

void text_syscall_name(struct text *out, const struct syscall_table *table, unsigned number)
{
	const char *name = syscall_of(table, number)->name;
	if (*name)
		text_put(out, name);
	else
		text_format(out, "%ssyscall_%u", number & SYSCALL_IS_COMPAT ? "compat_" : "",
			    number & ~SYSCALL_IS_COMPAT);
}
