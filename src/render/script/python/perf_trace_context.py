"""What a script can ask about the sample in hand."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import stint_script
from stint_script import Context

__all__ = [
    "common_pc",
    "common_flags",
    "common_lock_depth",
    "perf_sample_insn",
    "perf_sample_srcline",
    "perf_sample_srccode",
    "perf_set_itrace_options",
    "perf_config_get",
    "perf_script_context",
]

perf_script_context = stint_script.context
_PLACE = 2**96 - 1
_ask = lru_cache(maxsize=1 << 16)(stint_script.ask)


def common_pc(context: Context) -> int:
    return context.origin >> 96 & 0xFF


def common_flags(context: Context) -> int:
    return context.origin >> 104 & 0xFF


def common_lock_depth(context: Context) -> int:
    return context.origin >> 112 & 0xFF


def perf_sample_insn(context: Context) -> Any:
    """The instruction's bytes, or None."""
    return _ask(stint_script.ASKS_INSTRUCTION, context.origin & _PLACE)


def perf_sample_srcline(context: Context) -> Any:
    """(file, line), or (None, 0)."""
    return _ask(stint_script.ASKS_LINE, context.origin & _PLACE)


def perf_sample_srccode(context: Context) -> Any:
    """(file, line, text), where the text may be None too."""
    return _ask(stint_script.ASKS_SOURCE, context.origin & _PLACE)


def perf_set_itrace_options(context: Context, options: str) -> int:
    """stint decodes no hardware traces, so it always fails."""
    return -1


def perf_config_get(name: str) -> str | None:
    return perf_script_context.settings.get(name)
