// A bare loop of malloc and free, over a thousand blocks of 16 to 271 bytes. The argument is the number of turns.
#include <stdlib.h>

enum {
	SLOTS = 1024
};

int main(int count, char **words)
{
	static void *volatile slots[SLOTS];
	unsigned random = 1;
	for (long turn = count > 1 ? strtol(words[1], NULL, 10) : 0; turn > 0; turn--) {
		random = random * 1664525 + 1013904223;
		free(slots[turn % SLOTS]);
		slots[turn % SLOTS] = malloc(16 + (random >> 24));
	}
	return 0;
}
