// Inlined calls at known places: main > mid > [via] > spin > [outer] > [inner]. A comment names each line that
// the tests look for. It is valid C++ too, where the functions are in namespaces.
#define INLINE static inline __attribute__((always_inline))
#define REAL __attribute__((noinline))

#ifdef __cplusplus
namespace
{
#endif

volatile long sink;

INLINE void inner(long i)
{
	sink += i * i; // inner works
}

INLINE void outer(long count)
{
	for (long i = 0; i < count; i++)
		inner(i); // outer calls
}

REAL void spin(long count)
{
	outer(count); // spin calls
	sink++;
}

// The call ends this function, so it returns into after().
INLINE void via(long count)
{
	spin(count); // via calls
}

INLINE void after(void)
{
	sink = 1;
}

REAL void mid(long count)
{
	via(count); // mid calls
	after();
}

#ifdef __cplusplus
}
#endif

int main(int argc, char **argv)
{
	mid(argc * 30000000L); // main calls
	return 0;
}
