// Runs 200 million instructions: a quarter of them in first(), and the rest in second().

#define RUN_INSTRUCTIONS(count) __asm__ volatile("1: subs %0, %0, 2; b.ne 1b" : "+r"(count) : : "cc")

__attribute__((noinline)) static void first(long count)
{
	RUN_INSTRUCTIONS(count);
}

__attribute__((noinline)) static void second(long count)
{
	RUN_INSTRUCTIONS(count);
}

int main(void)
{
	first(50000000);
	second(150000000);
	return 0;
}
