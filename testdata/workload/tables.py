"""Turns the records that ./workload prints into rows.tsv (on stdout) and calls.tsv."""

import bisect
import json
import re
import subprocess
import sys
from datetime import datetime, timezone

CONTEXT = "Enum8('Unknown' = -1, 'Global' = 0, 'User' = 1, 'Process' = 2, 'Thread' = 3, 'Max' = 4)"
COLUMNS = {
    "hostname": "LowCardinality(String)",
    "event_date": "Date",
    "event_time": "DateTime",
    "event_time_microseconds": "DateTime64(6)",
    "timestamp_ns": "UInt64",
    "revision": "UInt32",
    "trace_type": "Enum8('Real' = 0, 'CPU' = 1, 'Memory' = 2, 'MemorySample' = 3, 'MemoryPeak' = 4, "
    "'ProfileEvent' = 5, 'JemallocSample' = 6, 'MemoryAllocatedWithoutCheck' = 7, 'Instrumentation' = 8)",
    "cpu_id": "UInt64",
    "thread_id": "UInt64",
    "thread_name": "LowCardinality(String)",
    "query_id": "String",
    "trace": "Array(UInt64)",
    "size": "Int64",
    "ptr": "UInt64",
    "memory_context": CONTEXT,
    "memory_blocked_context": CONTEXT,
    "event": "LowCardinality(String)",
    "increment": "Int64",
    "symbols": "Array(LowCardinality(String))",
    "lines": "Array(LowCardinality(String))",
    "function_id": "Nullable(Int32)",
    "function_name": "Nullable(String)",
    "handler": "Nullable(String)",
    "entry_type": "Nullable(Enum8('Entry' = 0, 'Exit' = 1))",
    "duration_nanoseconds": "Nullable(UInt64)",
    "build_id": "String",
}
NULL = "\\N"


def run(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace("'", "\\'")


def array(items: list[str]) -> str:
    return "[" + ",".join(f"'{escape(item)}'" for item in items) + "]"


FUNCTIONS = sorted(
    (int(start, 16), int(size, 16), name)
    for start, size, name in re.findall(r"^(\w+) (\w+) [tTwW] (.*)$", run("llvm-nm-19", "-SC", "workload"), re.M)
)


def symbol(address: int) -> str:
    """Names the address as the server does: by the symbol table, without subtracting 1."""
    start, size, name = FUNCTIONS[bisect.bisect(FUNCTIONS, address, key=lambda f: f[0]) - 1]
    return name if start <= address < start + size else ""


def source_lines(addresses: set[int]) -> dict[int, str]:
    """Gives the line table's entry for each address, which inside inlined code is the callee's line."""
    answers = json.loads(run("llvm-symbolizer-19", "--obj=workload", "--output-style=JSON", *map(hex, addresses)))
    innermost = {int(a["Address"], 16): a["Symbol"][0] for a in answers}
    return {a: f"{s['FileName']}:{s['Line']}" if s["StartFileName"] else "" for a, s in innermost.items()}


def main() -> None:
    records = [line.rstrip("\n").split("\t") for line in sys.stdin]
    with open("calls.tsv", "w") as out:
        for _, query, thread, address, *rest in (r for r in records if r[0] == "call"):
            print(query, thread, symbol(int(address) - 1), *rest, sep="\t", file=out)

    rows = [r[1:] for r in records if r[0] == "row"]
    lines = source_lines({int(frame.split(" ")[0]) for row in rows for frame in row[16:]})
    build_id = re.findall(r"Build ID: (\w+)", run("llvm-readelf-19", "-n", "workload"))[0].upper()
    print(*COLUMNS, sep="\t")
    print(*map(escape, COLUMNS.values()), sep="\t")
    for row in rows:
        kind, ns, cpu, thread, thread_name, query, size, ptr, context, event, increment = row[:11]
        function_id, function, handler, entry_type, duration = row[11:16]
        frames = [(int(address), name) for address, name in (frame.split(" ") for frame in row[16:])]
        time = datetime.fromtimestamp(int(ns[:-9]), timezone.utc).strftime("%Y-%m-%d %H:%M:%S")
        point = [function_id, escape(symbol(int(function))), handler, entry_type] if handler else [NULL] * 4
        print(
            "workload-1", time[:10], time, f"{time}.{ns[-9:-3]}", ns, 54507, kind, cpu, thread, thread_name, query,
            "[" + ",".join(str(address) for address, _ in frames) + "]",
            size, ptr, context, "Unknown" if context == "Unknown" else "Max", event, increment,
            array([symbol(address) or exported for address, exported in frames]),
            array([lines[address] for address, _ in frames]),
            *point, NULL if duration == "-1" else duration, build_id,
            sep="\t",
        )


main()
