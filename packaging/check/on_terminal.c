// Runs a command on a terminal, and copies what it draws. It waits for each TEXT in turn, and then presses its KEYS.
// usage: on_terminal [TEXT KEYS]... -- COMMAND...
#include <pty.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	PATIENCE_SECONDS = 120
};

int main(int argc, char **argv)
{
	char **step = argv + 1, **end = step;
	while (*end && strcmp(*end, "--") != 0)
		end += end[1] ? 2 : 1;
	int terminal, status;
	pid_t child = *end ? forkpty(&terminal, NULL, NULL, &(struct winsize){ 30, 120 }) : -1;
	if (child < 0)
		return 2;
	if (!child) {
		execvp(end[1], end + 1);
		_exit(127);
	}
	alarm(PATIENCE_SECONDS);
	static char drawn[1 << 20];
	size_t count = 0;
	for (ssize_t got; (got = read(terminal, drawn + count, sizeof(drawn) - count)) > 0;) {
		fwrite(drawn + count, 1, got, stdout);
		fflush(stdout);
		count += got;
		if (step < end && memmem(drawn, count, step[0], strlen(step[0]))) {
			if (write(terminal, step[1], strlen(step[1])) < 0)
				return 2;
			step += 2;
			count = 0;
		}
	}
	return waitpid(child, &status, 0) < 0 || status || step < end;
}
