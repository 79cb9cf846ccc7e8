"""A sample's raw data as an object. Its length tells whether it is one of Intel's early PEBS records."""

from __future__ import annotations

import struct

EVTYPE_GENERIC, EVTYPE_PEBS, EVTYPE_PEBS_LL, EVTYPE_IBS = range(4)
_PEBS_BYTES, _LATENCY_BYTES = 144, 176


class PerfEvent:
    event_num = 0

    def __init__(self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes, ev_type: int = EVTYPE_GENERIC):
        self.name, self.comm, self.dso, self.symbol = name, comm, dso, symbol
        self.raw_buf, self.ev_type = raw_buf, ev_type
        PerfEvent.event_num += 1

    def show(self) -> None:
        print(f"PMU event: name={self.name:>12}, symbol={self.symbol:>24}, comm={self.comm:>8}, dso={self.dso:>12}")


class PebsEvent(PerfEvent):
    pebs_num = 0

    def __init__(self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes, ev_type: int = EVTYPE_PEBS):
        super().__init__(name, comm, dso, symbol, raw_buf, ev_type)
        vars(self).update(zip("flags ip ax bx cx dx si di bp sp".split(), struct.unpack_from("10Q", raw_buf)))
        PebsEvent.pebs_num += 1


class PebsNHM(PebsEvent):
    pebs_nhm_num = 0

    def __init__(self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes, ev_type: int = EVTYPE_PEBS_LL):
        super().__init__(name, comm, dso, symbol, raw_buf, ev_type)
        self.status, self.dla, self.dse, self.lat = struct.unpack_from("4Q", raw_buf, _PEBS_BYTES)
        PebsNHM.pebs_nhm_num += 1


def create_event(name: str, comm: str, dso: str, symbol: str, raw_buf: bytes) -> PerfEvent:
    kind = {_PEBS_BYTES: PebsEvent, _LATENCY_BYTES: PebsNHM}.get(len(raw_buf), PerfEvent)
    return kind(name, comm, dso, symbol, raw_buf)
