// Spends its time in leaf(), under mid() and main(), or with an argument in runtime.Callers under walker().
package main

import (
	"os"
	"runtime"
)

var sink int

//go:noinline
func leaf(n int) int {
	for i := 0; i < 1000000; i++ {
		n = n*31 + i
	}
	return n
}

//go:noinline
func walker() {
	var callers [16]uintptr
	for i := 0; i < 2000; i++ {
		sink += runtime.Callers(0, callers[:])
	}
}

//go:noinline
func mid() {
	if len(os.Args) > 1 {
		walker()
	} else {
		sink += leaf(sink)
	}
}

func main() {
	for i := 0; i < 50; i++ {
		mid()
	}
}
