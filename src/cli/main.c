#include "cli/commands.h"
#include "cli/exit_status.h"
#include "cli/messages.h"
#include "cli/signals.h"

#include <fcntl.h>

/// A file that took the number of a closed standard stream would get our messages. What stands in for the stream can be
/// neither read nor written, and a command that we run does not inherit it.
static void occupy_standard_descriptors(void)
{
	int fd;
	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	auto_close(&fd);
}

int main(int argc, char **argv)
{
	occupy_standard_descriptors();
	// While SIGCHLD is ignored the kernel discards a child's status.
	signal(SIGCHLD, SIG_DFL);
	int status = EXIT_SUCCESS;
	struct stint_error *error = stint_syntax.run(argc ? argv : (char *[]){ "stint", NULL }, &status);
	if (!error)
		return status;
	status = stint_error_code(error) == STINT_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
	print_error(error);
	die_if_asked_to_stop();
	return status;
}
