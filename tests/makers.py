"""Mocked CPUs of Intel, AMD and Arm, and an evaluator of the makers' tables that shares nothing with stint's."""

import json
import os
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, run, stint

TABLES = ROOT.parent / "shared" / "vendor-tables"
needs_tables = pytest.mark.skipif(not TABLES.is_dir(), reason="the makers' tables are not in ../shared/vendor-tables")

X86_FORMATS = {"event": "config:0-7,32-35", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
               "cmask": "config:24-31", "thresh": "config:24-31", "frontend": "config1:0-23"}
CLASSES = {"RETIRING": "retiring", "BAD_SPECULATION": "bad-spec", "FRONTEND_BOUND": "fe-bound",
           "BACKEND_BOUND": "be-bound", "HEAVY_OPERATIONS": "heavy-ops", "BRANCH_MISPREDICTS": "br-mispredict",
           "FETCH_LATENCY": "fetch-lat", "MEMORY_BOUND": "mem-bound"}
#: The kernel's names for events, with their configs.
COVE = {"slots": 0x400} | {f"topdown-{name}": 0x8000 + 0x100 * index for index, name in enumerate(CLASSES.values())}
ICE = dict(list(COVE.items())[:5])
ATOM = {"topdown-retiring": 0xc2, "topdown-bad-spec": 0x73, "topdown-fe-bound": 0x71, "topdown-be-bound": 0x74}
TSX = {"cycles-t": 0x13c, "cycles-ct": 0x23c, "tx-start": 0x1c9, "el-start": 0x1c8}


def arm(midr):
    return hex(midr), [("armv8_pmuv3_0", 8, {})]


#: What each CPU calls itself, and the name, type and events of each of its kinds of core.
CPUS = {
    "ice lake": ("GenuineIntel-6-6A-6", [("cpu", 4, ICE | TSX)]),
    "sapphire rapids": ("GenuineIntel-6-8F-8", [("cpu", 4, COVE)]),
    "alder lake": ("GenuineIntel-6-97-2", [("cpu_core", 4, COVE), ("cpu_atom", 10, ATOM)]),
    "lunar lake": ("GenuineIntel-6-BD-1", [("cpu_core", 4, COVE), ("cpu_atom", 10, ATOM)]),
    "zen 3": ("AuthenticAMD-25-1-1", [("cpu", 4, {})]),
    "zen 4": ("AuthenticAMD-25-11-1", [("cpu", 4, {})]),
    "zen 5": ("AuthenticAMD-26-2-1", [("cpu", 4, {})]),
    "n1": arm(0x414fd0c1), "n2 r0p0": arm(0x410fd490), "n2 r0p3": arm(0x410fd493), "n3": arm(0x410fd8e0),
    "v1": arm(0x411fd401), "v2": arm(0x410fd4f0), "v3": arm(0x410fd840),
}


def count_of(config, pmu_type=4, config1=0, only_kernel=False):
    """What programs/mock_counts.c counts."""
    return 2 * (500000 + (config + 3 * config1 + 5 * pmu_type + 7 * only_kernel) * 0x9e3779b97f4a7c15 % 2**64 % 499979)


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")


@pytest.fixture(scope="session", name="cpu")
def mock_cpu(session_folder):
    """Gives the environment in which stint sees one of CPUS, with the mocks' further settings."""
    libraries = [session_folder / f"makers_{name}.so" for name in ("mock_counts", "mock_pmu")]
    for library in libraries:
        run("gcc", "-shared", "-fPIC", "-o", library, PROGRAMS / f"{library.stem[len('makers_'):]}.c", "-ldl")

    def environment(name, counters=8, **settings):
        identity, kinds = CPUS[name]
        cpus = sorted(os.sched_getaffinity(0))
        if len(cpus) < len(kinds):
            pytest.skip("needs two CPUs")
        devices = session_folder / name.replace(" ", "-")
        files = {"msr/type": 12, "msr/format/event": "config:0-63", "msr/events/tsc": "event=0"}
        formats = {"event": "config:0-15"} if identity.startswith("0x") else X86_FORMATS
        for (pmu, number, events), cpu in zip(kinds, cpus):
            files |= {f"{pmu}/type": number} | ({} if pmu == "cpu" else {f"{pmu}/cpus": cpu})
            files |= {f"{pmu}/format/{term}": bits for term, bits in formats.items()}
            files |= {f"{pmu}/events/{event}": f"config={config}" for event, config in events.items()}
        for box in (0, 1):
            files |= {f"uncore_cha_{box}/type": 20 + box, f"uncore_cha_{box}/cpumask": cpus[0],
                      f"uncore_cha_{box}/format/event": "config:0-7",
                      f"uncore_cha_{box}/format/umask": "config:8-15,32-57"}
        write_files(devices, files)
        numbers = [f"{number}:{cpu}" for (_, number, _), cpu in zip(kinds, cpus)]
        numbers += [f"4:{cpu}" for cpu in range(os.cpu_count()) if kinds[0][0] == "cpu"]
        return os.environ | settings | {
            "LD_PRELOAD": " ".join(map(str, libraries)), "MOCK_DEVICES": str(devices), "PERF_CPUID": identity,
            "MOCK_KINDS": " ".join(numbers + [f"{number}:{cpus[0]}" for number in (12, 20, 21)]),
            "MOCK_COUNTERS": str(counters),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }

    return environment


def measure(environment, *flags):
    """Each metric's value by its name, and each event's count."""
    text = stint("stat", "-j", "--no-metric-only", *flags, "true", env=environment).stderr
    lines = [json.loads(line) for line in text.splitlines()]
    metrics = {line["metric-unit"].split()[-1]: float(line["metric-value"]) for line in lines if "metric-unit" in line}
    return metrics, {line["event"]: line["counter-value"] for line in lines if "event" in line}


def evaluate(formula, values):
    """Both makers' formulas are Python."""
    try:
        return eval(formula, {"__builtins__": {}, "min": min, "max": max}, values)
    except ZeroDivisionError:
        return float("nan")


def intel_count(name, events, pmu_type=4):
    """Of an event as a formula names it, by the layout of PERFEVTSEL in Intel's manual."""
    name, *suffixes = name.split(":")
    if name == "TSC":
        return count_of(0, 12)
    if name.startswith("PERF_METRICS."):
        return count_of(COVE["topdown-" + CLASSES[name.split(".")[1]]])
    keys = {"code": "EventCode", "u": "UMask", "e": "EdgeDetect", "i": "Invert", "c": "CounterMask",
            "ocr_msr_val=": "MSRValue"}
    fields = {field: int(events[name].get(key, "0").split(",")[0], 0) for field, key in keys.items()}
    for match in filter(None, (re.fullmatch(r"([ceiu]|ocr_msr_val=)(\d\w*)", suffix) for suffix in suffixes)):
        fields[match[1]] = int(match[2], 0)
    config = fields["code"] | fields["u"] << 8 | fields["e"] << 18 | fields["i"] << 23 | fields["c"] << 24
    config = {"INST_RETIRED.ANY": config - 0x100 + 0xc0, "CPU_CLK_UNHALTED.THREAD": config - 0x200 + 0x3c}.get(
        name, config)
    return count_of(config, pmu_type, fields["ocr_msr_val="], "SUP" in suffixes)


def machine_facts():
    places = [path.parent for path in Path("/sys/devices/system/cpu").glob("cpu*/topology/core_id")]
    threads = max(len(cpu_set((place / "thread_siblings_list").read_text())) for place in places)
    return {"HYPERTHREADING_ON": threads > 1, "THREADS_PER_CORE": threads, "CHAS_PER_SOCKET": 2, "20": 20,
            "SOCKET_COUNT": len({(place / "physical_package_id").read_text() for place in places}),
            "system.sockets[0].cpus.count * system.socket_count": len(places)}


def cpu_set(text):
    ranges = [[int(number) for number in part.split("-")] for part in text.split(",")]
    return {cpu for ends in ranges for cpu in range(ends[0], ends[-1] + 1)}


def intel_name(metric):
    return "tma_" + metric["MetricName"].lower() if metric["Category"] == "TMA" else metric["MetricName"]


def intel_value(metric, events, facts, seconds=1, hertz=1):
    ticks = hertz * (seconds if metric["Category"] == "TMA" else 1)
    facts = facts | {"DURATIONTIMEINMILLISECONDS": seconds * 1000, "SYSTEM_TSC_FREQ": ticks}
    values = {event["Alias"]: intel_count(event["Name"], events) for event in metric["Events"]}
    values |= {constant["Alias"]: facts[constant["Name"]] for constant in metric["Constants"]}
    return evaluate(metric["Formula"], values | {"DURATIONTIMEINSECONDS": seconds})


def arm_values(core):
    table = json.loads((TABLES / "arm" / f"neoverse-{core}.json").read_text())
    counts = {name: count_of(int(event["code"], 0), 8) for name, event in table["events"].items()}
    return {name: evaluate(metric["formula"], counts) for name, metric in table["metrics"].items()}
