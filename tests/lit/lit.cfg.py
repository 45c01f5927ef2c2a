"""Real programs on one real runtime.

CTest runs this once for each LLVM version, and for GCC with no device, with the test device of
tests/gomp, and with the doubles of the CUDA and HSA drivers.
"""

import os
import platform
import subprocess

import lit.formats

config = globals()["config"]
parameters = globals()["lit_config"].params
build = parameters["build"]
here = os.path.dirname(__file__)
toolchains = os.environ.get("MAPSAN_LLVM_ROOT", "/opt/mapsan-llvm")

config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".c", ".cpp", ".f90"]
config.test_source_root = here
config.environment["PATH"] = f"{build}/bin:{os.environ['PATH']}:{parameters['tools']}"
config.environment["OMP_NUM_THREADS"] = "2"
# Threads that spin while another test has the core make a run twenty times slower.
config.environment["OMP_WAIT_POLICY"] = "passive"
for variable in os.environ:
    if variable in ("HOME", "XDG_CACHE_HOME", "MAPSAN_LLVM_ROOT") or variable.startswith("QEMU_"):
        config.environment[variable] = os.environ[variable]
machine = subprocess.check_output(["gcc", "-dumpmachine"], text=True).split("-")[0]
if machine != platform.machine():
    config.available_features.add("emulated")
if machine == "x86_64":
    config.available_features.add("x86-64")
    with open("/proc/cpuinfo") as processors:
        if "avx2" in processors.read().split():
            config.available_features.add("avx2")
# Without it, level access needs a rebuilt program.
if os.path.exists(f"{build}/lib/mapsan/libmapsan-traps.so"):
    config.available_features.add("decoder")
config.environment["WATCHPOINTS"] = parameters.get("watchpoints", "no")
if config.environment["WATCHPOINTS"] == "yes":
    config.available_features.add("watchpoints")

if "gcc" in parameters:
    version = int(subprocess.check_output(["gcc", "-dumpversion"], text=True).split(".")[0])
    config.available_features.update(f"gcc-since{v}" for v in range(11, version + 1))
    if "--enable-offload-targets" not in subprocess.getoutput("gcc -v"):
        config.available_features.add("gcc-without-offloading")
    is_usual_gcc = version >= 12 and machine == "x86_64"
    runtime = f"gcc-{parameters['gcc']}"
    mode = parameters["gcc"]
    on_driver = mode in ("cuda", "hsa")
    config.excludes = ["output", "rules", "runtime", "virtual", "existing"]
    config.excludes += ["gcc", "fortran", "waits", "advice", "openacc"] if on_driver else ["gpu"]
    config.excludes.append("exact")
    config.available_features.add("gcc")
    if mode == "virtual":
        config.environment["MAPSAN_OPTIONS"] = "device=virtual virtual_devices=2"
        config.excludes = ["output", "rules", "runtime", "gpu"]
        config.available_features.update(("device", mode))
        if os.path.exists(f"{toolchains}/gcc-16/complete") and is_usual_gcc:
            config.available_features.add("gcc16")
            prefix = f"{toolchains}/gcc-16/bin/x86_64-conda-linux-gnu"
            config.substitutions.append(("%gcc16", prefix))
    elif mode == "host":
        config.environment["MAPSAN_OPTIONS"] = "device=none"
    else:
        config.environment["LD_LIBRARY_PATH"] = f"{build}/tests/{mode if on_driver else 'gomp'}"
        config.available_features.update(("device", mode))
    flags = "-w -fopenmp -foffload=disable"
    if mode == "cuda":
        flags = ("-w -fopenmp -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80"
                 " -fcf-protection=none -fno-stack-protector -no-pie")
    cc, cxx, fortran = "gcc", "g++", f"gfortran {flags}"
    rebuilding = {"%rebuild_c": cc, "%rebuild_xx": cxx, "%rebuild_fortran": "gfortran"}
else:
    version = int(parameters["llvm"])
    runtime = f"llvm{version}"
    config.excludes = ["gcc", "virtual", "openacc"] + ([] if version >= 22 else ["fortran", "gpu"])
    # Flang cannot build for another processor.
    if "emulated" in config.available_features:
        config.suffixes.remove(".f90")
    for variable in ("LIBRARY_PATH", "LD_LIBRARY_PATH"):
        config.environment[variable] = os.environ[variable]
    config.available_features.add("device")
    config.available_features.update(f"since{v}" for v in range(15, version + 1))
    clang23 = f"{toolchains}/clang-23/bin/clang"
    if os.path.exists(clang23) and machine == "x86_64":
        config.available_features.add("clang23")
        config.substitutions.append(("%clang23", clang23))
    triple = "x86_64-pc-linux-gnu" if machine == "x86_64" else "aarch64-unknown-linux-gnu"
    config.substitutions.append(("%triple", triple))
    target = f"-w -fopenmp -fopenmp-targets={triple}"
    flags = f"{target} -fopenmp-version=51"
    cc, cxx = "clang", "clang++"
    fortran = "flang -w $(mapsan flags --plain flang)"
    rebuilding = {"%rebuild_c": cc, "%rebuild_xx": cxx, "%rebuild_fortran": "flang"}
    # There is a plugin only for this version. An end-to-end test covers the others.
    config.excludes += [] if version >= 22 else ["exact"]

if "decoder" not in config.available_features:
    config.excludes.append("existing")
config.name = f"mapsan-{runtime}"
config.test_exec_root = f"{build}/tests/lit/{runtime}-{version}"
config.available_features.add(runtime)
config.substitutions += [(name, f"{compiler} -w -I{here} $(mapsan flags {compiler})")
                         for name, compiler in rebuilding.items()]
config.substitutions += [
    ("%exact", f"{here}/expect.sh exact %t"),
    ("%quiet", f"{here}/expect.sh quiet %t"),
    ("%build", "%cc -g -O1 %s -o %t"),
    ("%cc", f"{cc} {flags} -I{here}"),
    ("%cxx", f"{cxx} {flags} -I{here}"),
    ("%fortran", fortran),
    ("%faulty", f"{here}/expect.sh faulty %t"),
    ("%aborting", f"{here}/expect.sh aborting %t"),
    ("%crashing", f"{here}/expect.sh crashing %t"),
    ("%correct", f"{here}/expect.sh correct %t"),
    ("%on_device", f"{here}/expect.sh on-device %t"),
    ("%check", "FileCheck %s --implicit-check-not='{{: (error|warning): .* \\[}}' --check-prefix"),
    ("%library", f"{build}/lib/libmapsan.so"),
    ("%lib", build),
    ("%cuda_include", parameters.get("cuda", "")),
]
