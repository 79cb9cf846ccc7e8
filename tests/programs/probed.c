// Functions, lines, variables and markers to probe. Tests find a line by the word in its comment.
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>

#define KEPT __attribute__((noinline, noclone))

__attribute__((section(".probes"))) volatile unsigned short shop_sold_semaphore, shop_opened_semaphore;

struct owner {
	int id;
	const char *name;
};

struct order {
	long price;
	unsigned char count;
	unsigned urgent : 1, shelf : 5;
	char code[8];
	struct owner *owner;
	struct owner agent;
	union {
		short sizes[4];
		double weight;
	};
};

int total;
static struct owner keeper = { 7, "keeper" };
volatile long sink;

static inline __attribute__((always_inline)) long taxed(long amount)
{
	sink = amount;
	return amount + amount / 5;
}

KEPT long sell(struct order *order, int discount, const char *note)
{
	long price = order->price * order->count;
	sink = price; // before
	price -= discount;

	total += taxed(price); // after
	if (shop_sold_semaphore)
		STAP_PROBE3(shop, sold, price, discount, note);
	return price;
}

KEPT long refund(long amount)
{
	keeper.id += (int)amount;
	return -taxed(amount);
}

int main(int argc, char **argv)
{
	struct owner owner = { 42, "ada" };
	struct order order = { 100, 3, 1, 21, "AB-12", &owner, keeper, { { 1, 2, -3, 4 } } };
	STAP_PROBE(shop, opened);
	for (int round = 0; round < (argc > 1 ? strtol(argv[1], NULL, 10) : 1); round++)
		sell(&order, -round, "spring sale");
	refund(argc);
	printf("%d\n", total);
	return 0;
}
