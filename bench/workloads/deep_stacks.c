/*
 * Burns CPU under deep, diverse call stacks. Usage: deep_stacks SECONDS
 *
 * call_graph.inc, written by make-recordings, holds layers of functions that
 * each call one of four in the next layer. A request number fixes the path and
 * its depth. As in a server, a few requests are hot and there is a long tail.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
	MIN_DEPTH = 12,
	MAX_DEPTH = 57,
	REQUEST_BITS = 17,
	BATCH = 1000
};

typedef void (*node_fn)(uint64_t path, int depth);

static volatile uint64_t sink;

static inline __attribute__((always_inline)) uint64_t mix(uint64_t x)
{
	x = (x ^ (x >> 31)) * 0x9e3779b97f4a7c15u;
	return x ^ (x >> 29);
}

static void leaf(uint64_t path, int depth)
{
	sink += path + (uint64_t)depth;
}

/* Most time goes to the innermost frame; the first callee is the usual one. */
#define NODE(name, salt, usual, second, third, rare)                         \
	static __attribute__((noinline)) void name(uint64_t path, int depth) \
	{                                                                    \
		path = mix(path + (salt));                                   \
		unsigned choice = path & 63;                                 \
		if (depth == 0)                                              \
			for (int i = 0; i < 8000; i++)                       \
				path = mix(path);                            \
		else if (choice < 52)                                        \
			usual(path, depth - 1);                              \
		else if (choice < 60)                                        \
			second(path, depth - 1);                             \
		else if (choice < 63)                                        \
			third(path, depth - 1);                              \
		else                                                         \
			rare(path, depth - 1);                               \
		sink += path;                                                \
	}

#include "call_graph.inc"

static void serve(uint64_t serial)
{
	/* Each power of two is equally likely, which is close to Zipf's law. */
	uint64_t random = mix(mix(serial));
	unsigned bits = 1 + (random >> 32) % REQUEST_BITS;
	uint64_t path = mix(mix(1 + (random & ((1u << bits) - 1))));
	int depth = MIN_DEPTH + (int)((path >> 32) % (MAX_DEPTH - MIN_DEPTH));

	roots[path % (sizeof(roots) / sizeof(roots[0]))](path, depth);
}

static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fprintf(stderr, "usage: %s SECONDS\n", argv[0]);
		return 2;
	}

	double seconds = strtod(argv[1], NULL);

	for (uint64_t serial = 1; cpu_seconds() < seconds;)
		for (int i = 0; i < BATCH; i++)
			serve(serial++);
	return 0;
}
