"""Where the virtual device follows a specification, and libgomp does not.

    specification.py MAPSAN COMPILER [FOLDER_OF_TEST_PLUGIN]

Each case of specification.F90 must be right on the virtual device, with no error or warning. With
the folder, it must also go wrong with libgomp on the test plugin's device, or it is no difference.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple


class Difference(NamedTuple):
    case: str
    section: str
    rule: str
    # "any", "rebuilt", or "listed" where GCC must list the declare variables or be rebuilt.
    needs: str = "any"
    # False where the test plugin cannot show it: its kernels can use the host's memory, it has no
    # declare variables, and the libgomp of GCC 16 loads no plugin.
    is_compared: bool = True
    first_gcc: int = 12


# The sections are those of OpenACC 2.7 and OpenMP 5.2.
DIFFERENCES = [
    Difference("descriptor", "OpenACC 2.7.2", "an attach copies the whole descriptor"),
    Difference("constant", "OpenACC 2.5.1", "a parameter is no variable, and is not copied back"),
    Difference("section", "OpenACC 2.7.1", "an argument is no longer than its elements"),
    Difference("inner_section", "OpenACC 2.7.1", "nor is more than that copied back", "rebuilt"),
    Difference("empty", "OpenMP 3.2.5, OpenACC 2.7.1", "a(5:1) has no elements"),
    Difference("polymorphic", "OpenACC 2.7.1", "a clause names the object of a class variable"),
    Difference("components", "OpenACC 2.5.1", "an object that is in no clause is copied"),
    Difference("plain_components", "OpenACC 2.5.1", "also if it is a dummy argument", "rebuilt",
               is_compared=False),
    Difference("selected", "OpenACC 2.5.1", "also under a name that select type gives"),
    Difference("selected_class", "OpenACC 2.5.1", "also after class is", "rebuilt",
               is_compared=False),
    Difference("class_array", "OpenACC 2.5.1", "a kernel uses the copy of a polymorphic array"),
    Difference("texts", "OpenACC 2.7.1", "texts of deferred length have a size",
               is_compared=False),
    Difference("spread_out", "OpenACC 2.7.1", "a pointer's target ends with its last element"),
    Difference("without_object", "OpenACC 2.5.1", "also if its components are present"),
    Difference("object_last", "OpenACC 2.6.3", "a component does not make its object present"),
    Difference("partly_present", "OpenMP 5.8.3", "a kernel gets the present part of a dummy"),
    Difference("private_member", "OpenACC 2.5.12", "a scalar argument gets the host's value"),
    Difference("private_scalar", "OpenACC 2.5.1", "so does a scalar that is present", "rebuilt"),
    Difference("contained", "OpenACC 2.5.1", "a kernel maps only what it uses", "rebuilt"),
    Difference("device_pointer", "OpenACC 2.7.3", "deviceptr may name an array of 8 bytes"),
    Difference("allocated", "OpenACC 2.13.2", "allocate and deallocate map a declared array",
               "listed", is_compared=False),
    Difference("deleted_pointer", "OpenACC 2.7.10", "delete leaves no descriptor mapped",
               is_compared=False, first_gcc=16),
    Difference("on_host", "OpenACC 2.5.5", "a true self clause runs the region on the host",
               is_compared=False, first_gcc=14),
]


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build(mapsan, compiler, folder, is_rebuilt):
    flags = output(mapsan, "flags", "--openacc", *["--plain"] * (not is_rebuilt), compiler).split()
    program = folder / ("rebuilt" if is_rebuilt else "plain")
    output(compiler, "-w", "-fopenmp", *flags, *["-DREBUILT"] * is_rebuilt, f"-J{folder}",
           Path(__file__).with_suffix(".F90"), "-o", program)
    return program


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60)


def is_right_with_libgomp(program, case, test_plugin):
    """libgomp may hang after its message about a fatal error."""
    with subprocess.Popen([program, case], env={**os.environ, "LD_LIBRARY_PATH": test_plugin},
                          stderr=subprocess.PIPE) as process:
        if process.stderr.read(1):
            process.kill()
        return process.wait() == 0


def main(mapsan, compiler, test_plugin=None):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    version = int(output(compiler, "-dumpversion").split(".")[0])
    lists_variables = "OFFLOAD_TARGET_NAMES" in run(compiler, "-v").stderr
    failures = 0
    with tempfile.TemporaryDirectory() as folder:
        plain, rebuilt = (build(mapsan, compiler, Path(folder), each) for each in (False, True))
        for each in (each for each in DIFFERENCES if version >= each.first_gcc):
            print(f"{each.case}: {each.rule} ({each.section})")
            is_plain_right = each.needs == "any" or (each.needs == "listed" and lists_variables)
            for program in [rebuilt] + [plain] * is_plain_right:
                done = run(mapsan, "--strict", program, each.case)
                if done.returncode != 0:
                    failures += 1
                    print(f"FAILS on the virtual device, {program.name}:\n{done.stderr}")
            if not test_plugin or not each.is_compared:
                continue
            if is_right_with_libgomp(plain, each.case, test_plugin):
                failures += 1
                print("FAILS to differ: libgomp gets it right")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
