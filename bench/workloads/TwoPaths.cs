// Alternates between two call paths for as many milliseconds of CPU time as its argument says. One computes, and the
// other uses the framework. A stack that crosses them never ran.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

static class TwoPaths
{
	[MethodImpl(MethodImplOptions.NoInlining)]
	static long LeafA()
	{
		long sum = 0;
		for (int i = 0; i < 200000; i++)
			sum = sum * 31 + i;
		return sum;
	}

	[MethodImpl(MethodImplOptions.NoInlining)]
	static long LeafB()
	{
		var numbers = new Dictionary<string, int>();
		for (int i = 0; i < 1000; i++)
			numbers[$"{i}x"] = i;
		return numbers.Keys.OrderBy(key => key).Count(key => Regex.IsMatch(key, "1.*2"));
	}

	// Once they are optimised, these two keep no frame pointer.
	[MethodImpl(MethodImplOptions.NoInlining)]
	static long PathA() => LeafA() + 1;

	[MethodImpl(MethodImplOptions.NoInlining)]
	static long PathB() => LeafB() + 1;

	static void Main(string[] words)
	{
		var process = Process.GetCurrentProcess();
		var end = process.UserProcessorTime + TimeSpan.FromMilliseconds(double.Parse(words[0]));
		for (; process.UserProcessorTime < end; process.Refresh()) {
			for (int i = 0; i < 10; i++) {
				PathA();
				PathB();
			}
		}
	}
}
