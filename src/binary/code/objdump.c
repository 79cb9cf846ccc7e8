// objdump is given the bare bytes, so it reads generated code and the kernel's memory as it does a file, and no name
// from a recording reaches its command line.
#include "base/file.h"
#include "base/words.h"
#include "binary/code/disassemble.h"
#include "binary/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

static const struct dialect {
	uint16_t machine;
	char name[16];
	/// Of the cross tools.
	char triplet[24];
	/// Mnemonics between spaces. One that ends with * stands for all that it begins.
	char calls[24], jumps[40];
	/// What begins a comment.
	char comment[3];
} dialects[] = {
	{ EM_X86_64, "i386:x86-64", "x86_64-linux-gnu", "call*", "j* loop* xbegin", "#" },
	{ EM_386, "i386", "i686-linux-gnu", "call*", "j* loop* xbegin", "#" },
	{ EM_AARCH64, "aarch64", "aarch64-linux-gnu", "bl", "b b.* bc.* cbz cbnz tbz tbnz", "//" },
	{ EM_RISCV, "riscv:rv64", "riscv64-linux-gnu", "jal", "j beq* bne* blt* bge* bgt* ble*", "#" },
	{ EM_PPC64, "powerpc:common64", "powerpc64le-linux-gnu", "bl", "b*", "#" },
	{ EM_S390, "s390:64-bit", "s390x-linux-gnu", "bras*", "j* brct* cij* crj* cgij* cgrj*", "#" },
};

struct listing {
	const struct dialect *dialect;
	const struct code *code;
	struct instructions *out;
};

static bool is_among(const char *mnemonic, size_t length, const char *patterns)
{
	for (const char *at = patterns; *at; at += strspn(at, " ")) {
		size_t size = strcspn(at, " *");
		if ((size == length || (size < length && at[size] == '*')) && !memcmp(at, mnemonic, size))
			return true;
		at += strcspn(at, " ");
	}
	return false;
}

/// The address that TEXT ends with, or 0.
static uint64_t last_address(const char *text)
{
	const char *word = text + strlen(text);
	while (word > text && !is_blank(word[-1]) && word[-1] != ',')
		word--;
	uint64_t address;
	return starts_with(word, "0x") && string_to_u64(word, &address) ? address : 0;
}

static void find_reference(const struct dialect *dialect, char *text, struct instruction *instruction)
{
	char *comment = strstr(text, dialect->comment);
	if (comment) {
		instruction->reference = *comment == '#' ? last_address(comment) : 0;
		*comment = '\0';
	}
	const char *mnemonic = trim(text);
	mnemonic += starts_with(mnemonic, "bnd ") ? strlen("bnd ") : 0;
	size_t length = strcspn(mnemonic, " \t");
	enum instruction_flow flow = is_among(mnemonic, length, dialect->calls)	  ? FLOW_CALL
				     : is_among(mnemonic, length, dialect->jumps) ? FLOW_JUMP
										  : FLOW_ONWARD;
	if (flow && last_address(text)) {
		instruction->flow = flow;
		instruction->reference = last_address(text);
	}
}

/// Takes a line of the form "ADDRESS:\tTEXT". An instruction reaches up to the next.
static struct stint_error *read_instruction(void *context, struct line line)
{
	struct listing *listing = context;
	char copy[256], *rest;
	snprintf(copy, sizeof(copy), "%.*s", (int)(line.end - line.at), line.at);
	uint64_t address = strtoull(copy, &rest, 16), into = address - listing->code->address;
	struct instruction *last = listing->out->count ? VECTOR_LAST(listing->out) : NULL;
	if (rest == copy || !starts_with(rest, ":\t") || into >= listing->code->bytes.count ||
	    (last ? address <= last->address : into > 0))
		return NULL;
	if (last)
		last->size = address - last->address;
	char *text = trim(rest + 1);
	struct instruction instruction = { address, listing->code->bytes.count - into, .text = text };
	find_reference(listing->dialect, text, &instruction);
	return instructions_add(listing->out, instruction);
}

/// Gives an errno value, or 0 with the program's exit status.
static int run(const char *program, const char **argv, int input, int output, int *status)
{
	posix_spawn_file_actions_t actions;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	argv[0] = program;
	pid_t pid;
	int number = posix_spawnp(&pid, program, &actions, NULL, (char **)argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (!number)
		TEMP_FAILURE_RETRY(waitpid(pid, status, 0));
	return number;
}

static struct stint_error *run_objdump(const struct listing *listing, const struct disassembly_options *options,
				       int input, int output)
{
	const struct dialect *dialect = listing->dialect;
	char shift[48], cross[48];
	snprintf(shift, sizeof(shift), "--adjust-vma=%#" PRIx64, listing->code->address);
	snprintf(cross, sizeof(cross), "%s-objdump", dialect->triplet);
	bool intel = options->intel && starts_with(dialect->name, "i386");
	// arm64's instructions are little-endian whatever its data is.
	const char *order = listing->code->big_endian && dialect->machine != EM_AARCH64 ? "-EB" : "-EL";
	const char *argv[] = { NULL,  "-Dz",	    "--no-show-raw-insn",     "-bbinary", "-m", dialect->name, order,
			       shift, "/dev/stdin", intel ? "-Mintel" : NULL, NULL };
	int status = 0;
	const char *program = options->objdump ? options->objdump : cross;
	int number = run(program, argv, input, output, &status);
	if (number == ENOENT && !options->objdump)
		number = run(program = "objdump", argv, input, output, &status);
	if (!number && !status)
		return NULL;
	return error_cure(
		number ? error_system(number, "cannot run %s", program)
		       : error_new(STINT_ERROR_UNSUPPORTED, "%s cannot disassemble %s", program, dialect->name),
		"Install binutils for %s, or name its objdump with --objdump.", dialect->triplet);
}

struct stint_error *disassemble_by_objdump(const struct code *code, const struct disassembly_options *options,
					   struct instructions *out)
{
	struct listing listing = { NULL, code, out };
	for (size_t i = 0; i < COUNT_OF(dialects); i++)
		if (dialects[i].machine == code->machine)
			listing.dialect = &dialects[i];
	if (!listing.dialect)
		return error_new(STINT_ERROR_UNSUPPORTED, "stint cannot disassemble code for ELF machine %u",
				 code->machine);
	AUTO_CLOSE int input = -1;
	SCOPED(file_part) output = NO_PART;
	TRY(file_open_temporary("objdump", &input));
	TRY(file_open_temporary("objdump", &output.fd));
	TRY(file_write_at(input, 0, code->bytes.items, code->bytes.count, "a temporary file"));
	TRY(run_objdump(&listing, options, input, output.fd));
	output.size = lseek(output.fd, 0, SEEK_END);
	TRY(lines_read_part(&output, "objdump's output", NULL, read_instruction, &listing));
	return out->count ? NULL : error_new(STINT_ERROR_UNSUPPORTED, "objdump listed no instructions");
}
