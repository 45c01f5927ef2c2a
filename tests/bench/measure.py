"""Runs the workloads bare and under mapsan, interleaved, and compares the fastest runs.

usage: measure.py BUILD_DIR REPEATS
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import geometric_mean, median

BUILD, REPEATS = Path(sys.argv[1]), int(sys.argv[2])
LEVELS = ("map", "data", "access")


def run(level, name, size, threads=1):
    """Nanoseconds a round, peak bytes of memory, and seconds for the whole process."""
    command = [BUILD / "workloads", name, str(size)]
    if level:
        command[:0] = [BUILD / "bin/mapsan", f"--level={level}", "--log-file=/dev/null"]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE,
                               env={**os.environ, "OMP_NUM_THREADS": str(threads)})
    output = process.stdout.read()
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode != 0:
        sys.exit(f"{command} failed")
    return float(output), usage.ru_maxrss * 1024, time.perf_counter() - start


def compare(name, size, threads=1, levels=LEVELS):
    times = {level: [] for level in (None, *levels)}
    for _ in range(REPEATS):
        for level, taken in times.items():
            taken.append(run(level, name, size, threads)[0])
    # Other work on the machine only ever adds time.
    bare = min(times.pop(None))
    ratios = {level: min(taken) / bare for level, taken in times.items()}
    print(f"{name} {size}, threads {threads}: bare {bare / 1000:.3f} us; "
          + ", ".join(f"{level} {ratio:.2f}x" for level, ratio in ratios.items()),
          flush=True)
    return bare, ratios


def main():
    for name in ("resident", "fresh"):
        for threads in (1, 2):
            compare(name, 50_000, threads)
        compare(f"{name}-varied", 50_000)
    applications = [compare(name, size)[1]
                    for name, size in (("stream", 600), ("stencil", 10_000), ("mesh", 8_000))]
    print("geometric mean: " + ", ".join(
        f"{level} {geometric_mean(each[level] for each in applications):.2f}x" for level in LEVELS))
    compare("allocation", 10**7, levels=("map",))
    for live in (10**3, 10**6):
        bare, ratios = compare("crowd", live, levels=("map",))
        print(f"  mapsan's share: {bare * (ratios['map'] - 1):.0f} ns")

    def growth(level, name, small, large):
        return run(level, name, large)[1] - run(level, name, small)[1]

    own = growth("map", "crowd", 10**3, 10**6) - growth(None, "crowd", 10**3, 10**6)
    print(f"memory: {own / (10**6 - 10**3):.0f} bytes a mapping")
    for name, large in (("resident", 10**7), ("finding", 10**6)):
        grown = growth("data", name, 1000, large)
        print(f"memory: {name} grows by {grown >> 10} KiB up to {large}")
    added = median(run("data", "resident", 1)[2] - run(None, "resident", 1)[2] for _ in range(41))
    print(f"start-up: {added * 1000:.1f} ms more than bare")


main()
