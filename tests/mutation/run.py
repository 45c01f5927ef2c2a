"""Measures how many wrong mutants level access finds.

    run.py MAPSAN MUTANTS

Mutants are drawn until that many give another result than their original, run bare. Fails if an
original gets an error or warning or another result, or if fewer than 95% of the mutants get one.
"""

import itertools
import json
import platform
import random
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import generate, mutants

PER_PROGRAM = 16


def build(folder, programs, optimisation):
    names = [f"variant{index}" for index in range(len(programs))]
    functions = [program.function(name) for program, name in zip(programs, names)]
    main = ("int main(int argc, char** argv) {"
            f"unsigned long (*variants[])(void) = {{{', '.join(names)}}};"
            'printf("%lu\\n", variants[atoi(argv[1])]()); }')
    source = folder / "program.c"
    source.write_text("\n".join(["#include <stdio.h>\n#include <stdlib.h>", *functions, main]))
    subprocess.run(["clang", "-w", "-g", optimisation, "-fopenmp", source, "-o", folder / "program",
                    f"-fopenmp-targets={platform.machine()}-pc-linux-gnu"], check=True)
    return folder / "program"


def result(*command, seconds=60):
    """A mutant that has corrupted the heap may hang, which is a wrong result like any other."""
    done = subprocess.run(["timeout", str(seconds), *command], capture_output=True)
    return done.returncode, done.stdout


def check(mapsan, program, variant):
    report = program.with_name("report.json")
    outcome = result(mapsan, f"--json={report}", program, variant)
    findings = json.loads(report.read_text())["findings"]
    return outcome, [finding["rule"] for finding in findings if finding["severity"] != "note"]


def judge(mapsan, seed):
    """Returns what is wrong with the original, and each wrong mutant's kind and fate."""
    original = generate(seed)
    every = list(mutants(original))
    chosen = random.Random(seed).sample(every, min(PER_PROGRAM, len(every)))
    with tempfile.TemporaryDirectory() as folder:
        variants = [original, *(mutant for _, mutant in chosen)]
        program = build(Path(folder), variants, f"-O{seed % 3}")
        right = result(program, "0")
        outcome, alarms = check(mapsan, program, "0")
        fault = f"seed {seed}: the original gets {alarms}" if alarms or outcome != right else None
        fates = [(kind, bool(check(mapsan, program, str(index))[1]), f"seed {seed} variant {index}")
                 for index, (kind, _) in enumerate(chosen, 1)
                 if result(program, str(index), seconds=5) != right]
    return fault, fates


def main():
    mapsan, wanted = sys.argv[1], int(sys.argv[2])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faults, fates, originals = [], [], 0
    with ThreadPoolExecutor(2) as pool:
        for first in itertools.count(0, 2):
            if len(fates) >= wanted:
                break
            for fault, more in pool.map(lambda seed: judge(mapsan, seed), [first, first + 1]):
                originals += 1
                faults += [fault] if fault else []
                fates += more
    fates = fates[:wanted]
    for kind, total in sorted(Counter(kind for kind, _, _ in fates).items()):
        missed = [name for other, found, name in fates if other == kind and not found]
        print(f"{kind}: {total - len(missed)} of {total}", *missed, sep="; missed ")
    found = sum(found for _, found, _ in fates)
    print(*faults, f"{found} of {wanted} wrong mutants found; "
          f"{len(faults)} of {originals} originals disturbed", sep="\n")
    return int(bool(faults) or found < 0.95 * wanted)


if __name__ == "__main__":
    sys.exit(main())
