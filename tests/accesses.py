"""Made-up recordings of loads and stores, and made-up PMUs that can sample them."""

import pytest

from harness import PROGRAMS, run
from synthetic import ADDR, CPU, DATA_SRC, IN_USER, PHYS_ADDR, PLAIN, WEIGHT, Recording, padded

LOAD, STORE, PREFETCH = 2, 4, 8
NO_LEVEL, HIT, MISS, L1, FILL_BUFFER, L2, L3, RAM, FAR_RAM, _, FAR_CACHE, _, IO, UNCACHED = (1 << n for n in range(14))
SNOOP_NONE, SNOOP_HIT, SNOOP_MODIFIED = 2, 4, 16
HEAP, FIRST_FAR_BYTE = 0x7000000, 0x8000000


def source(operation, level, snoop=SNOOP_NONE, locked=False, number=0, remote=False, peer=False, blocked=0):
    """A data_src word, by the layout in linux/perf_event.h."""
    return (operation | level << 5 | snoop << 19 | locked << 25 | 0xA << 26 | number << 33 | remote << 37 | peer << 39
            | blocked << 40)


HITM, WRITE = source(LOAD, HIT | L3, SNOOP_MODIFIED), source(STORE, HIT | L1)


@pytest.fixture(scope="session", name="sharer")
def sharer_program(session_folder):
    """The path of programs/sharer.c, and the address of each of its symbols."""
    program = session_folder / "sharer"
    if not program.exists():
        run("gcc", "-O1", "-g", "-no-pie", "-fno-inline", "-pthread", "-o", program, PROGRAMS / "sharer.c")
    rows = map(str.split, run("nm", "--defined-only", program).stdout.splitlines())
    return program, {name: int(address, 16) for address, _, name in rows}


class Accesses(Recording):
    """Two nodes with two CPUs each, on which processes 100 and 200 run the sharer."""

    def __init__(self, sharer, more_fields=0, order="<"):
        # Precise, with mappings of data.
        super().__init__(PLAIN | ADDR | CPU | WEIGHT | DATA_SRC | PHYS_ADDR | more_fields, order, (8, 17, 18),
                         event=(4, 0x1CD))
        program, self.symbols = sharer
        self.time = 0
        self.features[14] = self.pack("I", 2) + b"".join(
            self.pack("IQQ", node, 1000, 500) + self.string(cpus) for node, cpus in enumerate(["0-1", "2-3"]))
        self.features[22] = self.words(1, FIRST_FAR_BYTE, 2, 0, 2, 2, 1, 1, 2, 2, 2)
        loads = [line.split() for line in run("readelf", "-lW", program).stdout.splitlines() if " LOAD " in line]
        for pid in 100, 200:
            self.comm("sharer", pid)
            for _, offset, address, _, size, _, *flags, _ in loads:
                slack = int(address, 16) % 4096
                self.mmap(str(program), int(address, 16) - slack, (int(size, 16) + slack + 4095) // 4096 * 4096,
                          int(offset, 16) - slack, pid, protection=5 if "E" in flags else 3,
                          build_id=bytes.fromhex(run("readelf", "-n", program).stdout.split("ID: ")[1][:40]))
            self.mmap("//anon", HEAP, 1 << 20, HEAP, pid, protection=3)
        for tid in 101, 102, 103:
            self.comm("worker", tid=tid)

    def share(self, pid, start, inode, offset=0, path="/dev/zero (deleted)"):
        self.time += 1
        body = self.pack("iiQQQIIQQII", pid, pid, start, 1 << 16, offset, 0, 1, inode, 0, 3, 1)
        self.sideband(10, body + padded(path), pid, pid, self.time, IN_USER)

    def access(self, code, address, kind, times=1, weight=100, physical=0xF00, **more):
        for _ in range(times):
            self.time += 1
            self.sample(self.symbols.get(code, code), self.time, address=address, source=kind, weight=weight,
                        physical=physical, **more)

    def save(self, name="perf.data"):
        with open(name, "wb") as file:
            file.write(self.as_file())


def describe_pmus(folder, *names, aux=False, ibs_terms=(), ibs_latency=False):
    """Fill a folder as the kernel does /sys/bus/event_source/devices."""
    for name in names:
        files = {"type": {"cpu_atom": 10, "ibs_op": 11, "arm_spe_0": 12}.get(name, 4)}
        if name.startswith("cpu"):
            files |= {"format/event": "config:0-7", "format/umask": "config:8-15", "format/ldlat": "config1:0-15",
                      "events/mem-loads": "event=0xcd,umask=0x1,ldlat=3", "events/mem-stores": "event=0xcd,umask=0x2"}
        if name == "cpu_atom":
            files |= {"events/mem-loads": "event=0xd0,umask=0x5,ldlat=3", "events/mem-stores": "event=0xd0,umask=0x6"}
        elif name.startswith("cpu") and aux:
            files["events/mem-loads-aux"] = "event=0x03,umask=0x82"
        if name == "ibs_op":
            files |= {f"format/{term}": {"swfilt": "config2:0", "ldlat": "config1:0-11"}[term] for term in ibs_terms}
            files |= {"format/cnt_ctl": "config:19"} | ({"caps/ldlat": 1} if ibs_latency else {})
        for path, text in files.items():
            (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / name / path).write_text(f"{text}\n")
    return folder
