#!/usr/bin/env python3
"""Runs random programs with one mapping mistake or none, and holds mapsan against an oracle.

    run.py MAPSAN FIRST_SEED COUNT COMPILER [--plain] [--checksums] [--jobs N] [--keep DIR]
    run.py --show SEED

A correct program must get no error or warning, exit with 0 and print the oracle's checksum.
A faulty program must get an error or warning of a fitting rule that names the right array.
Every access of a rebuilt program must have been seen. In programs that are not rebuilt, a quarter
of the mistakes in globals and on the stack may be missed, and an array may go by the place of
its allocation. The exit status is 1 on any disagreement.
"""

import argparse
import json
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from c_text import source_file
from mistakes import generate

PER_FILE = 50
PATIENCE = 60
# Two threads that sleep when they wait, whatever the machine and its load.
THREADS = {"OMP_NUM_THREADS": "2", "OMP_TEAMS_THREAD_LIMIT": "2", "KMP_TEAMS_THREAD_LIMIT": "4",
           "OMP_WAIT_POLICY": "passive"}

# In a program that is not rebuilt, mapsan watches only a few bytes of these.
WATCHED = {"declared", "global", "stack"}


class Outcome(NamedTuple):
    kind: str
    mistake: str
    storages: set
    # The kinds of disagreement.
    faults: list
    text: str


def optimisation(seed):
    return f"-O{seed // PER_FILE % 4}"


def heading(case):
    seed, array = case.program.seed, case.array
    where = f", in {array.name} ({array.storage}, {array.type})" if array else ""
    return f"seed {seed} at {optimisation(seed)}; mistake: {case.mistake}{where}"


def expectation(verdict):
    if verdict.kind == "correct":
        return f"no error or warning, and the checksum {verdict.checksum}"
    findings = {
        f"{' or '.join(sorted(flaw.rules))} of "
        + " or ".join(sorted(array.name for array in flaw.arrays))
        for flaw in verdict.flaws
    }
    return "; or ".join(sorted(findings))


def names(finding, arrays):
    """The variable may be written as a section, and an associated array goes by its block too."""
    words = {word.removesuffix("_device") for word in re.findall(r"\w+", finding["variable"])}
    return any(array.name in words for array in arrays)


def judge(verdict, status, output, summary, findings, options):
    """Yields each kind of disagreement."""
    if verdict.kind == "correct":
        if findings:
            yield "false finding"
        elif status != 0:
            yield "exit status"
    elif not options.checksums:
        fitting = [(finding, flaw) for finding in findings for flaw in verdict.flaws
                   if finding["rule"] in flaw.rules]
        if not fitting:
            yield "wrong rule" if findings else "missed"
        elif not any(names(finding, flaw.arrays)
                     or (options.plain and finding["variable"].startswith("<allocated at"))
                     for finding, flaw in fitting):
            yield "wrong array"
    if (verdict.kind == "correct" or options.checksums) and output != str(verdict.checksum):
        yield "checksum"
    if not options.plain and summary.get("accesses") != "all":
        yield "accesses not all"


def execute(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
                          errors="replace", start_new_session=True,
                          env=os.environ | THREADS) as process:
        try:
            output = process.communicate(timeout=PATIENCE)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return None, ""
        return process.returncode, output.strip()


def check(case, binary, options):
    seed = case.program.seed
    report = binary.with_name(f"{seed}.json")
    report.unlink(missing_ok=True)
    level = []
    if options.checksums:
        level = ["--level=map"] + ["--device=virtual"] * ("clang" not in options.compiler)
    status, output = execute([options.mapsan, *level, f"--json={report}", binary, str(seed)])
    saved = json.loads(report.read_text()) if report.exists() else {"summary": {}, "findings": []}
    findings = [each for each in saved["findings"] if each["severity"] != "note"]
    faults = list(judge(case.verdict, status, output, saved["summary"], findings, options))
    if status is None:
        faults.append("timed out")
    if not report.exists():
        faults.append("no report")
    if faults:
        binary.with_name(f"{seed}.c").write_text(standalone(case))
    else:
        report.unlink()
    lines = [
        f"{heading(case)}: {', '.join(faults)}",
        f"  expected {expectation(case.verdict)}",
        f"  got exit status {status}, output {output!r} (the oracle has {case.verdict.checksum}), "
        f"accesses {saved['summary'].get('accesses')}, errors and warnings: {len(findings)}",
        *(f"    {each['severity']} {each['rule']} of {each['variable']!r}: {each['message']}"
          for each in findings[:4]),
    ]
    storages = {array.storage for array in ([case.array] if case.array else case.program.arrays)}
    return Outcome(case.verdict.kind, case.mistake, storages, faults, "\n".join(lines))


def check_file(options, flags, folder, seeds):
    cases = [generate(seed) for seed in seeds]
    binary = folder / f"from-{seeds[0]}"
    source = binary.with_suffix(".c")
    source.write_text(source_file([case.program for case in cases]))
    subprocess.run([options.compiler, "-w", optimisation(seeds[0]), source, "-o", binary, *flags],
                   check=True)
    outcomes = [check(case, binary, options) for case in cases
                if not options.checksums or case.verdict.checksum is not None]
    if not any(outcome.faults for outcome in outcomes):
        binary.unlink()
    return outcomes


def compiler_flags(options):
    command = [options.mapsan, "flags", *["--plain"] * options.plain, options.compiler]
    return shlex.split(subprocess.check_output(command, text=True))


def standalone(case):
    return (f"// {heading(case)}\n// Expected: {expectation(case.verdict)}\n"
            + source_file([case.program]))


def print_totals(outcomes):
    by_mistake, by_storage = defaultdict(list), defaultdict(list)
    for outcome in outcomes:
        by_mistake[outcome.mistake].append(outcome)
        for storage in outcome.storages:
            by_storage[f"{storage}, {outcome.kind}"].append(outcome)
    for title, groups in ("mistake", by_mistake), ("storage", by_storage):
        print(f"\n{title:32} programs  disagreements")
        for name, group in sorted(groups.items()):
            print(f"{name:32} {len(group):8}  {sum(bool(each.faults) for each in group):13}")
    kinds = Counter(outcome.kind for outcome in outcomes)
    faults = Counter(fault for outcome in outcomes for fault in outcome.faults)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"\n{kinds['correct']} correct and {kinds['faulty']} faulty programs, "
          f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU time, "
          f"{sum(bool(each.faults) for each in outcomes)} disagreements"
          + "".join(f"; {fault}: {count}" for fault, count in faults.most_common()))


def is_acceptable(outcomes, options):
    watched = [each for each in outcomes if options.plain and not options.checksums
               and each.kind == "faulty" and each.storages <= WATCHED]
    missed = sum(each.faults in (["missed"], ["wrong rule"]) for each in watched)
    if watched:
        print(f"In globals and on the stack, {len(watched) - missed} of {len(watched)} are found.")
    return sum(bool(each.faults) for each in outcomes) == missed <= len(watched) / 4


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, usage=argparse.SUPPRESS,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, type in ("mapsan", str), ("first_seed", int), ("count", int), ("compiler", str):
        parser.add_argument(name, type=type, nargs="?")
    parser.add_argument("--plain", action="store_true",
                        help="build without instrumentation, and ignore summary.accesses")
    parser.add_argument("--checksums", action="store_true",
                        help="test the oracle instead: at level map, each program whose checksum "
                             "it can predict must print that checksum, faulty programs too")
    parser.add_argument("--jobs", type=int, default=2, metavar="N")
    parser.add_argument("--keep", type=Path, metavar="DIR",
                        help="keep the source, binary and report of each disagreement there")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one program")
    options = parser.parse_args()
    if options.show is None and (options.compiler is None or options.first_seed < 0
                                 or options.count < 1):
        parser.error("give MAPSAN FIRST_SEED COUNT COMPILER, or --show SEED")
    options.plain |= options.checksums
    return options


def main():
    options = parse_options()
    if options.show is not None:
        print(standalone(generate(options.show)), end="")
        return 0
    flags = compiler_flags(options)
    seeds = range(options.first_seed, options.first_seed + options.count)
    files = [list(group) for _, group in groupby(seeds, lambda seed: seed // PER_FILE)]
    outcomes = []
    with tempfile.TemporaryDirectory() as temporary, ProcessPoolExecutor(options.jobs) as pool:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for some in pool.map(partial(check_file, options, flags, folder), files):
            outcomes += some
            for outcome in some:
                if outcome.faults:
                    print(outcome.text, flush=True)
    print_totals(outcomes)
    return int(not is_acceptable(outcomes, options))


if __name__ == "__main__":
    sys.exit(main())
