"""Builds the inputs that each fuzzer starts from. Usage: seeds.py TARGET FOLDER"""

import functools
import io
import shutil
import struct
import subprocess
import sys
import tarfile
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(TESTS))

import synthetic  # noqa: E402
from stream.test_causes import summed  # noqa: E402

SOURCE = """
#include <string.h>
static inline int twice(int n) { return n * 2; }
__attribute__((noinline)) int work(const char *text) { return twice(strlen(text)); }
int entry(const char *text) { return work(text) + 1; }
"""
#: gcc describes its frame with expressions.
REALIGNED = "void use(void *, void *); void aligned(int n) { _Alignas(64) char a[9]; use(a, __builtin_alloca(n)); }"
BUILD_ID = "5eed" * 10


def recordings(folder):
    for name, contents in synthetic.every_form().items():
        (folder / name).write_bytes(contents)
    for form in synthetic.STORED_FORMS:
        (folder / form).write_bytes(synthetic.stored_example(form).as_file())
    waits = summed(with_cause=True)
    waits.mmap("/other", 0x1000, 0x1000, pid=200)
    waits.cause(10**9, waker=("thread", 200, 200, "other"), chain=[synthetic.USER_FRAMES, 0x1300],
                on=("lock", 0x2008, ""))
    waits.wait(10**9, 1000, 0x1200, weight=1)
    (folder / "causes").write_bytes(waits.as_pipe())
    for path in (TESTS / "recordings").glob("*/*.data"):
        if path.is_file() and path.stat().st_size < 50_000:
            shutil.copy(path, folder)


def library(path, *flags, source=SOURCE, compiler="gcc"):
    small = ["-O2", "-shared", "-fPIC", "-nostartfiles", "-Wl,-z,noseparate-code,-z,max-page-size=4096,-z,norelro"]
    subprocess.run([compiler, *small, *flags, "-xc", "-", "-o", path], input=source, text=True, check=True)
    return path


def binaries(folder):
    for index, flags in enumerate([["-g"], ["-gdwarf-4", "-gz"], ["-s", "-Wl,-z,now"], ["-fcf-protection"]]):
        library(folder / f"library{index}", *flags)


def go_table(text):
    """The layout of Go 1.20, with a root, a function that has a frame, and one that switches stacks."""
    names, sizes = b"\0main.f\0runtime.systemstack\0".ljust(32, b"\0"), bytes([0, 2, 4, 48, 12, 0, 0, 0])
    index = struct.pack("<8I", 0, 32, 16, 76, 32, 120, 48, 0)
    functions = [struct.pack("<2I8xI21xB2x", *fields) for fields in ((0, 1, 1, 1), (16, 1, 1, 0), (32, 8, 1, 2))]
    head = struct.pack("<IHBB8Q", 0xFFFFFFF1, 0, 1, 8, 3, 0, text, 72, 0, 0, 104, 112)
    return head + names + sizes + index + b"".join(functions)


def go_tables(folder):
    (folder / "table").write_bytes(go_table(0x1000))


def unwind_tables(folder):
    source, debug_frame = SOURCE + REALIGNED, ["-g1", "-fno-asynchronous-unwind-tables"]
    for index, flags in enumerate([["-s"], ["-s", "-Wl,--no-eh-frame-hdr"], debug_frame, [*debug_frame, "-gz"]]):
        library(folder / f"library{index}", *flags, source=source)
    if shutil.which("aarch64-linux-gnu-gcc"):
        library(folder / "arm64", "-s", "-mbranch-protection=standard", source=source, compiler="aarch64-linux-gnu-gcc")
    go = library(folder / "go", "-s", "-fno-asynchronous-unwind-tables", "-Wl,-Ttext=0x1000")
    (folder / "table").write_bytes(go_table(0x1000))
    subprocess.run(["objcopy", f"--add-section=.gopclntab={folder / 'table'}", go], check=True)


def jit_dump():
    def load(index, name):
        body = struct.pack("<2I4Q", 100, 100, 0x9000, 0x9000, 8, index) + name + bytes(9)
        return struct.pack("<2IQ", 0, 16 + len(body), index) + body
    move = struct.pack("<2IQ2I5Q", 1, 64, 3, 100, 100, 0, 0x9000, 0x9010, 8, 1)
    return struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 100, 0, 0) + load(1, b"first") + load(2, b"second") + move


def jit_dumps(folder):
    (folder / "dump").write_bytes(jit_dump())


def zstd_frame(contents):
    """One raw block with no checksum, so that a fuzzer's changes get through it."""
    block = (len(contents) << 3 | 1).to_bytes(3, "little") + contents
    return struct.pack("<IBI", 0xfd2fb528, 0xa0, len(contents)) + block


def archives(folder):
    recording = synthetic.Recording(synthetic.PLAIN | synthetic.CALLCHAIN)
    mapping = recording.pack("iiQQQB3x20sII", 100, 100, 0x10000, 0x1000, 0, 20, bytes.fromhex(BUILD_ID), 5, 2)
    recording.sideband(10, mapping + synthetic.padded("/library"), 100, 100, 0, synthetic.IN_USER | 1 << 14)
    recording.mmap("/jit-100.dump", 0x8000, 0x1000)
    recording.mmap("//anon", 0x9000, 0x1000)
    recording.sample(0x9010, 5, chain=[synthetic.USER_FRAMES, 0x9010, 0x9100, *range(0x10300, 0x10400, 5)])
    program = library(folder / "library", "-g", f"-Wl,--build-id=0x{BUILD_ID}")
    members = {
        "stint-archive": b"1\n", "recording/data": recording.as_file(), "recording/data.0": recording.records[-1],
        f"build-id/{BUILD_ID}/elf": program.read_bytes(), f"build-id/{BUILD_ID}/doubt": b"it was touched",
        "jit/100-0/map": b"9100 10 generated\n", "jit/100-0/dump": jit_dump(),
    }
    program.unlink()
    members["jit/100-0/map.zst"] = zstd_frame(members.pop("jit/100-0/map"))
    with tarfile.open(folder / "archive", "w", format=tarfile.USTAR_FORMAT) as tar:
        for name, contents in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(contents)
            tar.addfile(member, io.BytesIO(contents))


def carried_names(folder):
    """The body of the section, for the two binaries of carried.c."""
    def numbers(*values):
        return b"".join(bytes(value >> 7 * i & 127 | (128 if value >> 7 * i + 7 else 0)
                              for i in range(max(1, (value.bit_length() + 6) // 7))) for value in values)

    def part(*pieces):
        return numbers(len(b"".join(pieces))) + b"".join(pieces)

    key = functools.reduce(lambda sum, byte: (sum ^ byte) * 0x100000001b3 % 2**64, b"/program" + b" 0" * 9,
                           0xcbf29ce484222325)
    keys = [f"file/{key:016x}/ 0 0 ", "jit/100-0/dump 0 0 "]
    texts = ["main", "_Z4areaic", "/src/main.c", "it is stripped", *keys]
    main, area, file, cause, program, dump = (len("\0".join([*texts[:i], ""])) + 1 for i in range(len(texts)))
    frames = part(numbers(0, file, 7, area, file, 7, 0, file, 20))
    row = numbers(2, 16, 0, 3, 7, 8, 2, 16, 2**32 - 8)
    facts = [numbers(11, 0, 0, 0, 62, 0), numbers(14, 0x30f, 0, 0, 2, 0), numbers(3, 0x30f, 0, 0, 0x380, 0),
             *(numbers(12, offset, 0, 62, 3) + row for offset in (0x300, 0x30f, 0x31f))]
    symbols = part(numbers(0x300, 0x40, main, 0x10, 0x10, area))
    entries = [
        part(part(numbers(program)), part(numbers(cause, 0, cause)), part(numbers(5, 0, 0, 0x1000, 0x1000, 0x1000)),
             symbols, part(numbers(0x300), frames, numbers(0xf), frames), part(), part(*facts)),
        part(part(numbers(dump)), part(numbers(0, 0, 0)), part(), symbols, part(),
             part(numbers(0, 62, 1, 0x9000, 0x40, 0x300, 2, 0x9020, 0x40, 0x310)), part()),
    ]
    (folder / "names").write_bytes(part("\0".join([*texts, ""]).encode()) + b"".join(entries))


def settings(folder):
    text = '\ufeff# why\r\n[call-graph]\n\trecord-mode = auto ; so\n[report "a b"] x\ny = "a\\n;" \\\n c\ntop.z=1'
    (folder / "perfconfig").write_bytes(text.encode())


def formulas(folder):
    for index, text in enumerate(["100 * ( a / ( b + c ) - f / g )", "max( 0 , min(a, 1e9, -b) ) / 0", "((a",
                                  "a / 2 if smt_on else ( b if ( a > = 0.5 ) else INST.ANY < 3 )"]):
        (folder / f"formula{index}").write_text(text)


def trace_expressions(folder):
    for index, text in enumerate(["open*, close", "!read,write", "trace=%file,!stat[x,f]*", "opnat", "read,,",
                                  "cs/period=1,name=a/,{faults,cs}:u,sched:sched_switch"]):
        (folder / f"expression{index}").write_text(text)


def kernel_symbols(folder):
    lines = (TESTS / "recordings/guest/guestmount/193/proc/kallsyms").read_text().splitlines()[:40]
    (folder / "kallsyms").write_text("\n".join([*lines, "ffffffffc0001000 t probe\t[module]", ""]))


def jit_maps(folder):
    (folder / "map").write_text("1000 20 first\r\n0x1010 0x40 JS:*second file.js:1\n\n2000 0 _ZN1a1bEv\n")


def probes(folder):
    texts = [
        "shop:cut=ns::sell@a\\+b.c:3 n=v->p->a[1]:x8 v->r.b v[-2].a:string@user $vars +8(%di):b4@3/32 @total:u8[4]",
        "f%return $retval->b $retval:s64", "a.c;x=*", "f+0x10", "0x1240", "%sdt_a:b", "a.c:3-9", "f@a.c:1+2",
        "!(a* | [!b]?) & c", "-4@$-5 1@%r8b 8@8+table(%rip) 8f@-8(%rbp)", "8@[sp, 16] -4@w0 4@5",
    ]
    for index, text in enumerate(texts):
        (folder / f"probe{index}").write_text(text)


def tracepoints(folder):
    fields = [("unsigned short common_type", 0, 2), ("int n", 4, 4), ("char * p", 8, 8), ("char c[8]", 16, 8),
              ("__u8 b[28]", 24, 28), ("__data_loc char[] s", 52, 4), ("__rel_loc u32[] r", 56, 4), ("char z[]", 60, 0)]
    lines = [f"\tfield:{name};\toffset:{offset};\tsize:{size};\tsigned:1;\n" for name, offset, size in fields]
    head = "name: e\nID: 7\nformat:\n" + lines[0] + "\n" + "".join(lines[1:]) + "\nprint fmt: "
    prints = [
        '"%-5d %#08llx %c %.*s\\n", REC->n, (u8)REC->n / 3 << 2, REC->c[REC->n], REC->n, __get_str(s)',
        '"%s %s %pS %p %*o", REC->p, REC->z, REC->p, REC->p, REC->n, ~REC->n',
        '"%pISpc %pI6c %pI4 %pM %pUL %*phD %*pbl", REC->b, REC->b, REC->b, REC->b, REC->b, 4, REC->b, 64, REC->b',
        '"%s%s", REC->n ? __print_flags(REC->n, "|", { 1 << 1, "A" }) : "R", __print_symbolic(REC->n, { -1, "B" })',
        '"%s %s %s %s", __print_hex(REC->b, REC->n), __get_bitmask(s), __get_cpumask(s), '
        "__print_array(__get_rel_dynamic_array(r), __get_rel_dynamic_array_len(r) / sizeof(u64), 4)",
        '"%d", unknown(REC->n)',
    ]
    payload = struct.pack("<H2xiQ8sH26sII", 7, 3, 0x11, b"comm\033", 10, bytes(range(26)), 8 << 16 | 60, 8 << 16)
    for index, text in enumerate(prints):
        (folder / f"format{index}").write_bytes(f'\0{head}{text}\n\0 0x11 : "a"\n\0'.encode() + payload + b"the rest")


MAKERS = {
    "archive": archives,
    "carried": carried_names,
    "cfi": unwind_tables,
    "config": settings,
    "dwarf": binaries,
    "elf": binaries,
    "formula": formulas,
    "go_table": go_tables,
    "jit_dump": jit_dumps,
    "jit_map": jit_maps,
    "kallsyms": kernel_symbols,
    "probe": probes,
    "recording": recordings,
    "trace_expression": trace_expressions,
    "tracepoint": tracepoints,
}

if __name__ == "__main__":
    MAKERS[sys.argv[1]](Path(sys.argv[2]))
