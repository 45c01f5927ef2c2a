"""Real programs on one real runtime. CTest runs this once for each LLVM version."""

import os
import platform

import lit.formats

config = globals()["config"]
parameters = globals()["lit_config"].params
version = int(parameters["llvm"])
build = parameters["build"]
here = os.path.dirname(__file__)

config.name = f"mapsan-llvm{version}"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".c", ".cpp", ".f90"]
config.test_source_root = here
config.test_exec_root = f"{build}/tests/lit/{version}"

for variable in ("LIBRARY_PATH", "LD_LIBRARY_PATH"):
    config.environment[variable] = os.environ[variable]
config.environment["PATH"] = f"{build}/bin:{os.environ['PATH']}:{parameters['tools']}"
config.environment["OMP_NUM_THREADS"] = "2"

config.available_features.add(f"llvm{version}")
config.available_features.update(f"since{v}" for v in (15, 16, 19, 22) if version >= v)
if platform.machine() == "x86_64":
    config.available_features.add("x86-64")
if parameters["watchpoints"] == "yes":
    config.available_features.add("watchpoints")

flags = f"-w -fopenmp -fopenmp-version=51 -fopenmp-targets={platform.machine()}-pc-linux-gnu"
config.substitutions += [
    ("%build", "%cc -g -O1 %s -o %t"),
    ("%cc", f"clang {flags} -I{here}"),
    ("%cxx", f"clang++ {flags} -I{here}"),
    ("%faulty", f"{here}/expect.sh faulty %t"),
    ("%correct", f"{here}/expect.sh correct %t"),
    ("%check", "FileCheck %s --implicit-check-not='{{: (error|warning): .* \\[}}' --check-prefix"),
    ("%library", f"{build}/lib/libmapsan.so"),
]
