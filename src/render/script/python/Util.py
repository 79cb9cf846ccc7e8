"""Times, sums, and the names of system calls and errors."""

from __future__ import annotations

import errno
import os  # noqa: F401 (scripts get it from `import *`)
from functools import lru_cache
from typing import Any

import stint_script

NSECS_PER_SEC = 10**9
FUTEX_WAIT, FUTEX_WAKE, FUTEX_PRIVATE_FLAG, FUTEX_CLOCK_REALTIME = 0, 1, 128, 256
FUTEX_CMD_MASK = ~(FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME)


def avg(total: float, n: float) -> float:
    return total / n


def nsecs(secs: int, nsecs: int) -> int:
    return secs * NSECS_PER_SEC + nsecs


def nsecs_secs(nsecs: int) -> int:
    return nsecs // NSECS_PER_SEC


def nsecs_nsecs(nsecs: int) -> int:
    return nsecs % NSECS_PER_SEC


def nsecs_str(nsecs: int) -> str:
    return "%5u.%09u" % divmod(nsecs, NSECS_PER_SEC)


def add_stats(dict: Any, key: Any, value: float) -> None:
    """Keeps (least, most, average, count). As in perf, the average gives half its weight to the latest value."""
    if key in dict:
        least, most, average, count = dict[key]
        dict[key] = min(least, value), max(most, value), (average + value) / 2, count + 1
    else:
        dict[key] = value, value, value, 1


def clear_term() -> None:
    print("\033[H\033[2J")


@lru_cache(maxsize=None)
def _syscall_names() -> Any:
    return stint_script.ask(stint_script.ASKS_SYSCALLS)


def syscall_name(id: int) -> str:
    """Its name on the machine that made the recording, or else its number."""
    names = _syscall_names()
    return str(0 <= id < len(names) and names[id] or id)


def strerror(nr: int) -> str:
    return errno.errorcode.get(abs(nr), f"Unknown {nr} errno")
