// A Python extension that needs no headers: it uses only the stable ABI. Define FREE_THREADED for
// such a build.
#include <stddef.h>

struct method {
	const char *name;
	void *(*function)(void *self, void *argument);
	int flags;
	const char *doc;
};

struct module {
#ifdef FREE_THREADED
	long thread, local_references;
#endif
	long references;
	void *type, *init, *index, *copy;
	const char *name, *doc;
	long size;
	struct method *methods;
	void *rest[4];
};

enum {
	TAKES_ONE_OBJECT = 8,
	STABLE_ABI = 3,
};

void *PyModule_Create2(struct module *module, int version);
void *PyObject_CallObject(void *callable, void *arguments);
void *PyLong_FromLong(long number);
long PyLong_AsLong(void *number);
void *PyInit_python_extension(void);

static void *extension_grind(void *self, void *count)
{
	volatile long total = 0;
	for (long left = PyLong_AsLong(count); left; left--)
		total += left;
	return PyLong_FromLong(total);
}

static void *extension_call(void *self, void *callable)
{
	return PyObject_CallObject(callable, NULL);
}

void *PyInit_python_extension(void)
{
	static struct method methods[] = { { "grind", extension_grind, TAKES_ONE_OBJECT },
					   { "call", extension_call, TAKES_ONE_OBJECT },
					   { NULL } };
	static struct module module = {
		.references = 1 << 20, .name = "python_extension", .size = -1, .methods = methods
	};
	return PyModule_Create2(&module, STABLE_ABI);
}
