#include "render/trace/syscall_text.h"

#include "kernel/bpf/subject_names.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/tcp.h>
#include <sys/wait.h>

void syscall_texts_release(struct syscall_texts *texts)
{
	kernel_enums_release(&texts->enums);
	text_release(&texts->object.name);
	for (size_t i = 0; i < REMEMBERED_DESCRIPTORS; i++) {
		text_release(&texts->descriptors[i].detail);
		text_release(&texts->descriptors[i].name);
	}
}

static bool is_plain(uint8_t byte)
{
	return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

void text_quoted(struct text *out, struct cursor bytes, bool is_text)
{
	static const char escaped[] = "\"\\\n\t\r", letters[] = "\"\\ntr";
	text_char(out, '"');
	for (const uint8_t *at = bytes.at, *end; at < bytes.end; at = end) {
		for (end = at; end < bytes.end && is_plain(*end);)
			end++;
		text_bytes(out, at, end - at);
		if (end > at)
			continue;
		char others[MOST_DETAIL_BYTES];
		size_t count = 0;
		while (is_text && end<bytes.end && * end> INT8_MAX && count < sizeof(others) - 1)
			others[count++] = (char)*end++;
		others[count] = '\0';
		const char *escape = *at ? strchr(escaped, *at) : NULL;
		if (count)
			text_name(out, others, 0);
		else if (escape)
			text_bytes(out, (char[]){ '\\', letters[escape - escaped] }, 2);
		else
			text_format(out, "\\x%02x", *at);
		end += !count;
	}
	text_char(out, '"');
}

static struct cursor up_to_nul(struct cursor bytes)
{
	return cursor_over(bytes.at, strnlen((const char *)bytes.at, cursor_left(&bytes)));
}

static void name_descriptor(struct syscall_texts *texts, enum syscall_detail_kind kind, struct cursor detail,
			    struct text *out)
{
	SCOPED(text) name = { 0 };
	if (kind == DETAIL_OF_NAME) {
		text_bytes(&name, detail.at, cursor_left(&detail));
	} else if (cursor_left(&detail) >= DESCRIPTOR_HEAD_BYTES) {
		struct description description = { 0 };
		memcpy(&description, cursor_take(&detail, 1, DESCRIPTOR_HEAD_BYTES), DESCRIPTOR_HEAD_BYTES);
		description.length = MIN(cursor_left(&detail), sizeof(description.text));
		memcpy(description.text, detail.at, description.length);
		memcpy(description.words, description.text, sizeof(*description.words));
		description.text[sizeof(description.text) - 1] = '\0';
		name_description(&description, &texts->object);
		const struct wait_object object = found_object_view(&texts->object);
		text_descriptor_object(&name, &object);
	}
	text_char(out, '<');
	text_name(out, text_string(&name), 0);
	text_char(out, '>');
}

static void text_descriptor(struct text *out, struct syscall_texts *texts, enum syscall_detail_kind kind,
			    struct cursor detail)
{
	size_t size = cursor_left(&detail);
	struct remembered_descriptor *known = &texts->descriptors[hash_bytes(detail.at, size) % REMEMBERED_DESCRIPTORS];
	if (known->detail.count != size || memcmp(known->detail.items, detail.at, size) != 0) {
		known->detail.count = known->name.count = 0;
		text_bytes(&known->detail, detail.at, size);
		name_descriptor(texts, kind, detail, &known->name);
	}
	text_bytes(out, known->name.items, known->name.count);
}

static void text_address(struct text *out, struct cursor detail)
{
	union {
		struct sockaddr_storage any;
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} address = { 0 };
	memcpy(&address, detail.at, MIN(cursor_left(&detail), sizeof(address)));
	int family = address.any.ss_family;
	text_put(out, "{ .family: ");
	text_constants(out, constant_set_named("family"), family);
	if (family == AF_INET || family == AF_INET6) {
		char host[INET6_ADDRSTRLEN];
		const void *bytes = family == AF_INET ? (const void *)&address.v4.sin_addr : &address.v6.sin6_addr;
		text_format(out, ", port: %u, addr: %s", ntohs(address.v4.sin_port),
			    inet_ntop(family, bytes, host, sizeof(host)));
	} else if (family == AF_UNIX && cursor_left(&detail) > sizeof(sa_family_t)) {
		cursor_take(&detail, 1, sizeof(sa_family_t));
		bool is_abstract = !*detail.at;
		cursor_take(&detail, is_abstract, 1);
		text_put(out, is_abstract ? ", path: @" : ", path: ");
		text_quoted(out, is_abstract ? detail : up_to_nul(detail), true);
	}
	text_put(out, " }");
}

static void text_command_line(struct text *out, struct cursor detail)
{
	bool is_cut = cursor_left(&detail) == MOST_DETAIL_BYTES;
	for (const char *before = "["; cursor_left(&detail); before = ", ") {
		struct cursor word = up_to_nul(detail);
		text_put(out, before);
		text_quoted(out, word, true);
		detail.at = word.end + (word.end < detail.end);
	}
	text_put(out, is_cut ? "...]" : "]");
}

static void text_status(struct text *out, int status)
{
	if (WIFEXITED(status) || WIFCONTINUED(status)) {
		text_format(out, WIFEXITED(status) ? "{ exit: %d }" : "{ continued }", WEXITSTATUS(status));
		return;
	}
	text_put(out, WIFSTOPPED(status) ? "{ stopped: " : "{ killed: ");
	text_constants(out, constant_set_named("signal"), WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status));
	text_put(out, " }");
}

/// For what an argument points to.
static void text_memory(struct text *out, enum syscall_detail_kind kind, struct cursor detail, int64_t result)
{
	size_t size = cursor_left(&detail);
	if (kind == DETAIL_OF_ADDRESS || kind == DETAIL_OF_RETURNED_ADDRESS) {
		text_address(out, detail);
	} else if (kind == DETAIL_OF_TIME) {
		int64_t seconds = (int64_t)cursor_u64(&detail);
		text_format(out, "{ .tv_sec: %" PRId64 ", .tv_nsec: %" PRId64 " }", seconds,
			    (int64_t)cursor_u64(&detail));
	} else if (kind == DETAIL_OF_TWO_INTS) {
		int first = (int)cursor_u32(&detail);
		text_format(out, "[%d, %d]", first, (int)cursor_u32(&detail));
	} else if (kind == DETAIL_OF_STATUS) {
		text_status(out, (int)cursor_u32(&detail));
	} else if (kind == DETAIL_OF_COMMAND_LINE) {
		text_command_line(out, detail);
	} else {
		text_quoted(out, kind == DETAIL_OF_BYTES ? detail : up_to_nul(detail), kind != DETAIL_OF_BYTES);
		bool is_cut = kind == DETAIL_OF_STRING ? size == MOST_DETAIL_BYTES : (int64_t)size < result;
		text_put(out, is_cut ? "..." : "");
	}
}

static void text_number(struct text *out, enum argument_form form, uint64_t value)
{
	if (form == FORM_HEX || form == FORM_BITS || form == FORM_DATA) {
		text_put(out, "0x");
		text_hex(out, value, 0, ' ');
	} else if (form == FORM_OCTAL) {
		text_format(out, "%#" PRIo64, value);
	} else if (form == FORM_SIZE) {
		text_decimal(out, value, 0, ' ');
	} else {
		text_signed(out, (int64_t)value, 0);
	}
}

/// The upper half of a register means nothing where the argument has 32 bits.
static uint64_t narrow(enum argument_form form, uint64_t value)
{
	switch (form) {
	case FORM_HEX:
	case FORM_LONG:
	case FORM_SIZE:
	case FORM_DATA:
		return value;
	case FORM_BITS:
	case FORM_UNSIGNED:
	case FORM_CONSTANTS:
		return (uint32_t)value;
	case FORM_OCTAL:
		return (uint16_t)value;
	default:
		return (uint64_t)(int32_t)value;
	}
}

/// False if it is to be left out.
static bool text_value(struct text *out, struct syscall_texts *texts, const struct syscall_argument *argument,
		       const uint64_t value, uint64_t before)
{
	const char *name = NULL;
	switch (argument->form) {
	case FORM_CONSTANTS:
		return text_constants(out, argument->constants, value);
	case FORM_SOCKET_OPTION:
		name = before == SOL_SOCKET ? "socket_option" : before == SOL_TCP ? "tcp_option" : NULL;
		if (name)
			return text_constants(out, constant_set_named(name), value);
		break;
	case FORM_ENUM:
		name = kernel_enum_value_name(&texts->enums, argument->enum_name, value);
		break;
	case FORM_FOLDER:
		name = (int)value == AT_FDCWD ? "CWD" : NULL;
		break;
	case FORM_DESCRIPTOR:
	case FORM_NUMBER:
		break;
	default:
		if (!value)
			return false;
	}
	if (name)
		text_put(out, name);
	else
		text_number(out, argument->form, value);
	return true;
}

void text_syscall(struct text *out, struct syscall_texts *texts, const struct traced_syscall *call)
{
	const struct syscall *signature = syscall_of(texts->table, call->stored.number);
	struct stored_detail details[SYSCALL_ARGUMENTS] = { 0 };
	const uint8_t *bytes[SYSCALL_ARGUMENTS];
	for (struct cursor rest = call->details; cursor_left(&rest) > sizeof(*details);) {
		struct stored_detail detail;
		memcpy(&detail, cursor_take(&rest, 1, sizeof(detail)), sizeof(detail));
		const uint8_t *found = cursor_take(&rest, detail.size, 1);
		if (!found || !detail.size || detail.argument >= SYSCALL_ARGUMENTS)
			break;
		details[detail.argument] = detail;
		bytes[detail.argument] = found;
	}
	text_syscall_name(out, texts->table, call->stored.number);
	text_char(out, '(');
	const __u64 *values = call->stored.arguments;
	for (size_t i = 0, first = out->count; i < MIN(signature->argument_count, call->stored.argument_count); i++) {
		const struct syscall_argument *argument = &signature->arguments[i];
		enum syscall_detail_kind kind = details[i].kind;
		bool is_descriptor = kind == DETAIL_OF_DESCRIPTOR || kind == DETAIL_OF_NAME;
		size_t start = out->count;
		if (start > first)
			text_put(out, ", ");
		text_bytes(out, argument->label, argument->label_length);
		if (kind && !is_descriptor)
			text_memory(out, kind, cursor_over(bytes[i], details[i].size), call->stored.result);
		else if (!text_value(out, texts, argument, narrow(argument->form, values[i]),
				     i ? (uint32_t)values[i - 1] : 0))
			out->count = start;
		else if (is_descriptor)
			text_descriptor(out, texts, kind, cursor_over(bytes[i], details[i].size));
	}
	text_char(out, ')');
}

void text_syscall_result(struct text *out, const struct syscall_texts *texts, const struct traced_syscall *call)
{
	unsigned error = syscall_error(call->stored.result);
	if (!error) {
		enum argument_form form = syscall_of(texts->table, call->stored.number)->result_form;
		text_number(out, form, call->stored.result);
		return;
	}
	text_put(out, "-1 ");
	if (errno_name(error))
		text_put(out, errno_name(error));
	else
		text_decimal(out, error, 0, ' ');
	text_put(out, " (");
	text_put(out, errno_meaning(error));
	text_char(out, ')');
}
