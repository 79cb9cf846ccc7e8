// Goroutines that grow their stacks and change threads inside a function: 160 calls of wait, and 1,608 of grow.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

//go:noinline
func grow(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 0 {
		runtime.GC()
		return 0
	}
	return grow(depth-1) + room[depth%64]
}

//go:noinline
func wait(round int) int {
	time.Sleep(2 * time.Millisecond)
	if round == 0 {
		return grow(200)
	}
	return 0
}

func main() {
	var group sync.WaitGroup
	var sums [8]int
	for i := range sums {
		group.Add(1)
		go func(sum *int) {
			defer group.Done()
			for round := 0; round < 20; round++ {
				*sum += wait(round)
			}
		}(&sums[i])
	}
	group.Wait()
	fmt.Println(sums[7])
}
