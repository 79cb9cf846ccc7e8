// Each form of new once, as a program or as a plug-in. What the sites named leak_* allocate is never deleted.
#include <cstdlib>
#include <new>
#include <unistd.h>

#define SITE extern "C" __attribute__((noipa)) void

struct alignas(128) wide {
	char bytes[1280];
};

struct plain {
	char bytes[1100];
};

static void *volatile kept;
static volatile size_t too_much = size_t(1) << 60;

SITE leak_one()
{
	kept = new plain;
}
SITE leak_array()
{
	kept = new char[1200];
}
SITE leak_aligned()
{
	kept = new wide;
}
SITE leak_nothrow()
{
	kept = new (std::nothrow) char[1300];
}
SITE leak_after_throw()
{
	kept = new char[1400];
}

SITE delete_each()
{
	delete static_cast<plain *>(kept = new plain);
	delete[] static_cast<char *>(kept = new char[2000]);
	delete static_cast<wide *>(kept = new wide);
	delete[] static_cast<wide *>(kept = new (std::nothrow) wide[2]);
}

SITE run_operators()
{
	leak_one();
	leak_array();
	leak_aligned();
	leak_nothrow();
	delete_each();
	if ((kept = new (std::nothrow) char[too_much]))
		abort();
	try {
		kept = new char[too_much];
		abort();
	} catch (const std::bad_alloc &) {
		leak_after_throw();
	}
}

/// With an argument it does nothing but between lines of its input.
int main(int count, char **)
{
	char letter;
	if (count > 1 && (write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &letter, 1) < 0))
		return 1;
	run_operators();
	return count > 1 && (write(STDOUT_FILENO, "done\n", 5) < 0 || read(STDIN_FILENO, &letter, 1) < 0);
}
