"""Alternates between two call paths, so that a stack which crosses them never ran.

Usage: two_paths.py ROUNDS. Prints how many seconds the rounds took. Both paths end in `shared` for a part of
their time, and the second goes through C, which calls Python.
"""
import sys
import time


def shared(count: int) -> int:
    total = 0
    for number in range(count):
        total += number * number
    return total


def left_leaf(count: int) -> int:
    total = 0
    for number in range(count):
        total += number ^ 5
    return total


def left_inner(count: int) -> int:
    return left_leaf(count) + shared(count // 4)


def left_outer(count: int) -> int:
    return left_inner(count) + 1


def right_leaf(count: int) -> int:
    total = 0
    for number in range(count):
        total += number | 3
    return total


def right_inner(count: int) -> int:
    return right_leaf(count) + shared(count // 4)


def right_outer(count: int) -> int:
    return right_inner(count // 2) + max(map(right_leaf, [count // 2]))


def main() -> None:
    began = time.perf_counter()
    for _ in range(int(sys.argv[1])):
        left_outer(2000)
        right_outer(2000)
    print(time.perf_counter() - began)


main()
