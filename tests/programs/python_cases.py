"""Python stacks that are known. Usage: python_cases.py CASE

Each case burns CPU time, so that a loaded machine changes no count.
"""
import os
import sys
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for number in range(20000):
            number = number * number % 7 * number % 5 * number % 3 * number % 11  # the hot line


def generate(seconds):
    yield burn(seconds)


class Größe:
    def __init__(self, seconds):
        list(generate(seconds))  # the calling line


def kinds():
    Größe(0.3)


def descend(depth):
    return descend(depth - 1) if depth else burn(0.3)


def deep():
    descend(100)


def too_deep():
    descend(700)


def in_first_worker():
    burn(0.3)


def in_second_worker():
    burn(0.3)


def workers():
    for work in in_first_worker, in_second_worker:
        if not os.fork():
            work()
            os._exit(0)
    os.wait()
    os.wait()


def left():
    burn(0.0002)


def right():
    burn(0.0002)


def serve():
    """One function has two callers, which take turns. Each calls it on a line of its own, for as long."""
    print("ready", flush=True)
    sys.stdin.readline()
    for _ in range(150):
        left()
        right()


globals()[sys.argv[1]]()
