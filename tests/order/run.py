"""Runs random programs of tasks under mapsan, and holds the findings against an oracle.

Usage: run.py MAPSAN FIRST_SEED COUNT COMPILER [FLAG...]
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import DEPENDENCES, Generator, Oracle, encode

BARE_RUNS = 100
PATIENCE = 3
SOURCE = Path(__file__).with_name("interpreter.c")
NUMBER_AT = {
    line: int(text.split("(")[1].split(")")[0])
    for line, text in enumerate(SOURCE.read_text().splitlines(), 1)
    if text.startswith("CONSTRUCT(")
}


def judge(oracle, findings):
    """Returns what is wrong with the findings."""
    races, never_awaited = oracle.races(), oracle.never_awaited()
    unordered = {
        frozenset((one[0].values[0], other[0].values[0])) for one, other in oracle.unordered()
    }
    faults, arrays, named = [], set(), set()
    for finding in findings:
        numbers = frozenset(
            NUMBER_AT.get(each["line"]) for each in [finding["location"], *finding["related"]]
        )
        if finding["rule"] == "missing-wait" and (
            numbers in races or numbers <= never_awaited and len(numbers) == 1
        ):
            named |= numbers
            arrays |= {
                oracle.constructs[number][0].values[2] for number in numbers if len(numbers) == 2
            }
        elif finding["rule"] != "racing-copy" or numbers not in unordered:
            faults.append(f"false {finding['rule']} about {set(numbers)}: {finding['message']}")
    # Races of one construct on one array make one finding. As its manual says, mapsan lets a
    # construct
    # keep the mutexinoutset of a task that it outlives.
    faults += [
        f"missed the race of {set(pair)}"
        for pair in oracle.races(outliving=True)
        if not pair & oracle.may_not_run()
        and oracle.constructs[min(pair)][0].values[2] not in arrays
    ]
    if oracle.abandoned() and not named:
        faults.append(f"missed that nothing waits for {oracle.abandoned()}")
    return faults


def finishes(command):
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        env=os.environ | {"OMP_WAIT_POLICY": "passive"},
    ) as process:
        try:
            return process.communicate(timeout=PATIENCE)[0] == b"done\n"
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return False


def main():
    mapsan, first, count, *compiler = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder:
        binary = f"{folder}/interpreter"
        subprocess.run(
            [*compiler, "-g", "-O1", "-w", "-fopenmp", "-pthread", SOURCE, "-o", binary], check=True
        )
        kinds = DEPENDENCES[: int(subprocess.run([binary], capture_output=True, check=True).stdout)]

        def run(seed):
            program = Generator(seed, kinds).program()
            report = Path(f"{folder}/{seed}.json")
            command = [binary, *map(str, encode(program))]
            checked = [mapsan, "--level=map", f"--json={report}", "--", *command]
            if not finishes(checked):
                # libomp crashes or hangs on many nests of tasks, and not in every run.
                if not all(finishes(command) for _ in range(BARE_RUNS)) or finishes(checked):
                    return "left out"
                print(f"seed {seed}: it fails only under mapsan", flush=True)
                return "crashed"
            saved = json.loads(report.read_text())
            findings = [each for each in saved["findings"] if each["severity"] != "note"]
            report.unlink()
            oracle = Oracle(program)
            faults = judge(oracle, findings)
            reasons = [each["why"] for each in saved["summary"]["unchecked"]]
            # mapsan says so where libomp breaks the order that the specification gives.
            if any("its own fault" in why for why in reasons):
                faults = [each for each in faults if each.startswith("false missing-wait")]
                if not faults:
                    return "left out"
            # It also says where constructs happened to run at once, which can hide a race.
            if faults and any("which of them" in why for why in reasons):
                faults = [each for each in faults if not each.startswith("missed the race")]
                if not faults:
                    return "left out"
            for fault in faults:
                print(f"seed {seed}: {fault}", flush=True)
            return (
                "wrong"
                if faults
                else "faulty"
                if oracle.races() or oracle.never_awaited()
                else "correct"
            )

        with ThreadPoolExecutor(2) as pool:
            outcomes = Counter(pool.map(run, range(int(first), int(first) + int(count))))
    print(
        f"{outcomes['correct']} correct and {outcomes['faulty']} faulty programs "
        "were judged rightly, "
        f"and {outcomes['wrong']} wrongly; {outcomes['left out']} were left out, "
        "as the runtime fails on them or mapsan says that it cannot tell, "
        f"and {outcomes['crashed']} failed only under mapsan"
    )
    # Whether libomp meets its own races depends on the timing, which mapsan changes.
    may_crash = int(count) // 20 if "clang" in compiler[0] else 0
    return int(
        outcomes["wrong"] > 0
        or outcomes["crashed"] > may_crash
        or not outcomes["correct"]
        or not outcomes["faulty"]
    )


if __name__ == "__main__":
    sys.exit(main())
