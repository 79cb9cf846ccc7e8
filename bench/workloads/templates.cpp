// Burns CPU in heavily inlined template code. Usage: templates SECONDS
//
// Also serves as the input of the compiler in programs.sh.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <numeric>
#include <queue>
#include <random>
#include <regex>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

namespace
{

using Random = std::mt19937_64;

// Every N is a distinct type, so each gets its own copy of the containers.
template <int N> struct Row {
	std::size_t key;
	std::string name;

	bool operator<(const Row &other) const
	{
		return std::tie(key, name) < std::tie(other.key, other.name);
	}
};

template <int N> std::vector<Row<N>> make_rows(Random &random)
{
	std::uniform_int_distribution<std::size_t> keys(0, 300 + N);
	std::vector<Row<N>> rows;

	std::generate_n(std::back_inserter(rows), 1000, [&] {
		return Row<N>{ keys(random), "row-" + std::to_string(keys(random)) };
	});
	return rows;
}

template <int N> std::size_t query(Random &random)
{
	auto rows = make_rows<N>(random);
	std::priority_queue<Row<N>> queue(rows.begin(), rows.end());
	std::unordered_map<std::string, std::vector<Row<N>>> groups;
	std::map<Row<N>, std::size_t> counts;

	std::sort(rows.begin(), rows.end());
	for (const auto &row : rows)
		groups[row.name].push_back(row);
	for (; !queue.empty(); queue.pop())
		counts[queue.top()] += groups[queue.top().name].size();
	return std::accumulate(counts.begin(), counts.end(), std::size_t{ 0 },
			       [](std::size_t sum, const auto &entry) { return sum + entry.second; });
}

std::size_t match(Random &random)
{
	const std::regex pattern("row-([0-9]*[05]|1+)");
	const auto rows = make_rows<0>(random);

	return std::count_if(rows.begin(), rows.end(),
			     [&](const auto &row) { return std::regex_match(row.name, pattern); });
}

template <int... N> std::size_t run_all(Random &random, std::integer_sequence<int, N...>)
{
	return (query<N>(random) + ... + match(random));
}

} // namespace

int main(int argc, char **argv)
{
	if (argc != 2) {
		std::fprintf(stderr, "usage: %s SECONDS\n", argv[0]);
		return 2;
	}

	const double ticks = std::strtod(argv[1], nullptr) * CLOCKS_PER_SEC;
	Random random(1);
	std::size_t total = 0;

	while (static_cast<double>(std::clock()) < ticks)
		total += run_all(random, std::make_integer_sequence<int, 8>{});
	std::printf("%zu\n", total);
	return 0;
}
