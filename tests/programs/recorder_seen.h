/* For a program that is recorded with --control fifo:control,acknowledged. */
#include <fcntl.h>
#include <unistd.h>

/* Returns once the recorder has looked at all that happened before: it takes one command in each pass. */
static void await_recorder(void)
{
	int control = open("control", O_WRONLY), acknowledged = open("acknowledged", O_RDONLY);
	char answer[16];
	for (int pass = 0; pass < 3 && control >= 0; pass++)
		if (write(control, "ping\n", 5) < 0 || read(acknowledged, answer, sizeof(answer)) < 0)
			_exit(9);
	close(control);
	close(acknowledged);
}
