"""Nested dictionaries, and the names that tracepoints have for their values."""

from __future__ import annotations

from collections import defaultdict
from typing import Any


def autodict() -> defaultdict[Any, Any]:
    return defaultdict(autodict)


flag_fields = autodict()
symbolic_fields = autodict()
trace_flags = {0: "NONE", 1: "IRQS_OFF", 2: "IRQS_NOSUPPORT", 4: "NEED_RESCHED", 8: "HARDIRQ", 16: "SOFTIRQ"}


def define_flag_field(event_name: str, field_name: str, delim: str) -> None:
    flag_fields[event_name][field_name]["delim"] = delim


def define_flag_value(event_name: str, field_name: str, value: int, field_str: str) -> None:
    flag_fields[event_name][field_name]["values"][value] = field_str


def define_symbolic_field(event_name: str, field_name: str) -> None:
    """Its values say all that there is."""


def define_symbolic_value(event_name: str, field_name: str, value: int, field_str: str) -> None:
    symbolic_fields[event_name][field_name]["values"][value] = field_str


def _join_flags(names: dict[int, str], value: int, between: str) -> str:
    if not value:
        return names.get(0, "")
    found = []
    for bits, name in sorted(names.items()):
        if bits and value & bits == bits:
            found.append(name)
            value ^= bits
    return between.join(found)


def flag_str(event_name: str, field_name: str, value: int) -> str:
    field = flag_fields[event_name][field_name]
    return _join_flags(field.get("values", {}), value, f" {field['delim']} " if field.get("delim") else "")


def symbol_str(event_name: str, field_name: str, value: int) -> str:
    return str(symbolic_fields[event_name][field_name].get("values", {}).get(value, ""))


def trace_flag_str(value: int) -> str:
    return _join_flags(trace_flags, value, " | ")


def taskState(state: int) -> str:
    return {0: "R", 1: "S", 2: "D", 64: "DEAD"}.get(state, "Unknown")


class EventHeaders:
    def __init__(self, cpu: int, secs: int, nsecs: int, pid: int, comm: str, callchain: list[Any]) -> None:
        self.cpu, self.secs, self.nsecs = cpu, secs, nsecs
        self.pid, self.comm, self.callchain = pid, comm, callchain

    def ts(self) -> int:
        return self.secs * 10**9 + self.nsecs

    def ts_format(self) -> str:
        return f"{self.secs}.{self.nsecs // 1000}"
