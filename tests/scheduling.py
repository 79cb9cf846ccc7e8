"""Writes recordings of tracepoints, and of the scheduler's among them, in which a test plants every event."""

import random

from synthetic import CALLCHAIN, CPU, IDENTIFIER, IN_KERNEL, IP, KERNEL_FRAMES, PERIOD, RAW, TID, TIME, Recording

MS = 10**6
STATES = {"R": 0, "S": 1, "D": 2, "T": 4, "t": 8, "X": 16, "Z": 32, "P": 64, "I": 128, "R+": 256}
SHAPES = {"char": "16s", "int": "i", "long": "q"}
WAKING = "char comm,int pid,int prio,int target_cpu"
#: As in Linux 6.12.
SCHEDULER = {
    "sched:sched_switch":
        "char prev_comm,int prev_pid,int prev_prio,long prev_state,char next_comm,int next_pid,int next_prio",
    "sched:sched_waking": WAKING,
    "sched:sched_wakeup_new": WAKING,
    "sched:sched_stat_runtime": "char comm,int pid,int unused,long runtime",
    "sched:sched_migrate_task": "char comm,int pid,int prio,int orig_cpu,int dest_cpu",
}
STATE_FORMAT = '"prev_state=%s", REC->prev_state & 255 ? __print_flags(REC->prev_state & 255, "|", {}) : "R"'.format(
    ", ".join(f'{{ {bit}, "{letter}" }}' for letter, bit in STATES.items() if "R" not in letter)
)
PAGE = "".join(
    f"\tfield: {field};\toffset:{offset};\tsize:{size};\tsigned:0;\n"
    for field, offset, size in [("u64 timestamp", 0, 8), ("local_t commit", 8, 8), ("char data", 16, 4080)]
)


class Traced(Recording):
    """TRACEPOINTS gives the fields of each, as SCHEDULER does. Times are in milliseconds."""

    def __init__(self, tracepoints, cpus=2, order="<", fields=IDENTIFIER | IP | TID | TIME | CPU | PERIOD | RAW):
        super().__init__(fields, order)
        self.tracepoints = {name: [field.split() for field in text.split(",")] for name, text in tracepoints.items()}
        self.features.update({1: self.tracing_data(), 7: self.pack("II", cpus, cpus)})

    def number(self, name):
        return list(self.tracepoints).index(name) + 1

    def format(self, name):
        lines, offset = "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n", 8
        for kind, field in self.tracepoints[name]:
            size = len(self.pack(SHAPES[kind], b"" if kind == "char" else 0))
            lines += f"\tfield:{kind} {field}{'[16]' * (kind == 'char')};\toffset:{offset};\tsize:{size};\tsigned:1;\n"
            offset += size
        text = STATE_FORMAT if ["long", "prev_state"] in self.tracepoints[name] else '"planted"'
        return f"name: {name.split(':')[1]}\nID: {self.number(name)}\nformat:\n{lines}\nprint fmt: {text}\n"

    def tracing_data(self):
        def sized(text):
            return self.words(len(text)) + text.encode()

        data = b"\x17\x08\x44tracing0.6\0" + self.pack("BBI", self.order == ">", 8, 4096)
        data += b"header_page\0" + sized(PAGE) + b"header_event\0" + sized("\n")
        data += self.pack("II", 0, len(self.tracepoints))
        for name in self.tracepoints:
            data += name.split(":")[0].encode() + b"\0" + self.pack("I", 1) + sized(self.format(name))
        return data + self.pack("IIQ", 0, 0, 0)

    def fire(self, name, ms, cpu, tid, *values, pid=None, chain=(), period=1):
        number, shape = self.number(name), "".join(SHAPES[kind] for kind, _ in self.tracepoints[name])
        raw = self.pack("H6x" + shape, number, *values)
        raw += bytes(-(len(raw) + 4) % 8)
        body = self.present(
            (IDENTIFIER, self.words(number)), (IP, self.words(0xFFFF0000)), (TID, self.pack("ii", pid or tid, tid)),
            (TIME, self.words(round(ms * MS))), (CPU, self.pack("iI", cpu, 0)), (PERIOD, self.words(period)),
            (CALLCHAIN, self.words(len(chain) + 1, KERNEL_FRAMES, *chain)), (RAW, self.pack("I", len(raw)) + raw),
        )
        self.add(9, body, IN_KERNEL)

    def lose(self, ms, cpu, count):
        trailer = self.pack("iiQIIQ", 0, 0, round(ms * MS), cpu, 0, 1)
        self.add(2, self.words(1, count) + trailer)

    def as_file(self):
        count, data = len(self.tracepoints), b"".join(self.records)
        ids = self.words(*range(1, count + 1))
        attrs = b"".join(
            self.pack("IIQ", 2, 128, at + 1) + self.attr[16:] + self.words(104 + 8 * at, 8) for at in range(count)
        )
        start = 104 + len(ids) + len(attrs)
        header = self.words(0x32454C4946524550, 104, 144, 104 + len(ids), len(attrs), start, len(data), 0, 0)
        header += self.words(sum(1 << bit for bit in self.features), 0, 0, 0)
        bodies = [body for _, body in sorted(self.features.items())]
        place, table = start + len(data) + 16 * len(bodies), b""
        for body in bodies:
            table += self.words(place, len(body))
            place += len(body)
        return header + ids + attrs + data + table + b"".join(bodies)

    def save(self, path):
        path.write_bytes(self.as_file())
        return path


class Schedule(Traced):
    """THREADS gives a name for each tid, or a name and a pid. Thread 0 is the idle task."""

    def __init__(self, threads, tracepoints=SCHEDULER, **options):
        super().__init__(tracepoints, **options)
        self.names, self.pids, self.running = {0: b"swapper"}, {}, {}
        for tid, thread in threads.items():
            self.name(tid, *([thread] if isinstance(thread, (str, bytes)) else thread))

    def name(self, tid, name, pid=None, ms=0):
        self.names[tid], self.pids[tid] = name if isinstance(name, bytes) else name.encode(), pid or tid
        self.comm(name, pid or tid, tid, round(ms * MS))

    def about(self, event, ms, cpu, tid, *values):
        current = self.running.get(cpu, 0)
        self.fire(f"sched:sched_{event}", ms, cpu, current, self.names.get(tid, b"?"), tid, *values,
                  pid=self.pids.get(current))

    def switch(self, ms, cpu, out, state, into, prio=120, chain=()):
        self.running[cpu] = into
        self.fire("sched:sched_switch", ms, cpu, out, self.names.get(out, b"?"), out, prio, STATES.get(state, state),
                  self.names.get(into, b"?"), into, 120, pid=self.pids.get(out), chain=chain)

    def wake(self, ms, cpu, tid, target=None, event="waking"):
        self.about(event, ms, cpu, tid, 120, cpu if target is None else target)

    def ran(self, ms, cpu, tid, length):
        self.about("stat_runtime", ms, cpu, tid, 0, round(length * MS))

    def migrate(self, ms, cpu, tid, origin, destination):
        self.about("migrate_task", ms, cpu, tid, 120, origin, destination)


def random_schedule(seed, steps=400, cpus=3, threads=9):
    """What a kernel could have done."""
    chance = random.Random(seed)
    tids = range(100, 100 + threads)
    plan = Schedule({tid: (f"job{tid % 4}", tid - tid % 2) for tid in tids}, cpus=cpus)
    home, ready, since, now = {tid: tid % cpus for tid in tids}, set(), {}, 1000.0
    for step in range(steps):
        now += chance.randrange(1, 3 * MS) / MS
        cpu, tid = chance.randrange(cpus), chance.choice(tids)
        current = plan.running.get(cpu, 0)
        if tid in plan.running.values():
            plan.round()
        elif tid not in ready:
            plan.wake(now, cpu, tid, home[tid])
            ready.add(tid)
        elif home[tid] != cpu and chance.random() < 0.5:
            plan.migrate(now, cpu, tid, home[tid], cpu)
            home[tid] = cpu
        elif current or home[tid] == cpu:
            state, into = chance.choice(["R", "R+", "S", "D", "I"]) if current else "R", tid if home[tid] == cpu else 0
            if current:
                plan.ran(now, cpu, current, now - since[cpu])
            plan.switch(now + 1e-6, cpu, current, state, into, prio=100 + current % 3 * 10)
            ready = ready - {into} | ({current} if current and "R" in state else set())
            since[cpu] = now
    return plan
