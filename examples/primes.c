// A program to profile: it counts primes in two ways, one of them much slower, and waits between them.
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

enum {
	LIMIT = 3000000
};

static bool is_prime(int number)
{
	for (int divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return false;
	return true;
}

static int count_by_division(void)
{
	int count = 0;
	for (int number = 2; number < LIMIT; number++)
		count += is_prime(number);
	return count;
}

static void cross_out_multiples(bool *composite, int prime)
{
	for (int multiple = 2 * prime; multiple < LIMIT; multiple += prime)
		composite[multiple] = true;
}

static int count_by_sieve(void)
{
	static bool composite[LIMIT];
	int count = 0;
	for (int number = 2; number < LIMIT; number++) {
		if (composite[number])
			continue;
		cross_out_multiples(composite, number);
		count++;
	}
	return count;
}

static void cool_down(void)
{
	if (nanosleep(&(struct timespec){ .tv_nsec = 200000000 }, NULL))
		perror("nanosleep");
}

int main(void)
{
	printf("%d primes by division\n", count_by_division());
	cool_down();
	printf("%d primes by sieve\n", count_by_sieve());
	return 0;
}
