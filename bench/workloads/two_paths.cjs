// Alternates between two call paths for as many milliseconds of CPU time as its argument says. One computes, and the
// other uses the runtime's own library. A stack that crosses them never ran.
function leafA() {
	let sum = 0;
	for (let i = 0; i < 200000; i++)
		sum = (sum * 31 + i) | 0;
	return sum;
}

function leafB() {
	const numbers = new Map();
	for (let i = 0; i < 1000; i++)
		numbers.set(`${i}x`, i);
	return [...numbers.keys()].sort().filter(key => /1.*2/.test(key)).length + JSON.stringify([...numbers]).length;
}

function pathA() { return leafA() + 1; }
function pathB() { return leafB() + 1; }

function main(milliseconds) {
	for (const start = process.cpuUsage(); process.cpuUsage(start).user < milliseconds * 1000;) {
		pathA();
		pathB();
	}
}

main(Number(process.argv[2]));
