"""Building a program for the exact check, and what is said when that check cannot be made."""

import json
import os
import platform
import shutil
import struct
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, LIBRARY_PATHS_OF_GCC, MAPSAN, MPI, SOURCE, Case, with_debians_compilers

EXAMPLE = SOURCE / "examples/diffusion.c"
TOOLCHAINS = Path(os.environ.get("MAPSAN_LLVM_ROOT", "/opt/mapsan-llvm"))
KERNEL = """
void fill(int* data, int n) {
#pragma omp target
  for (int i = 0; i < n; i++) data[i] = i + 1;
}
"""
MAIN = """
#include <stdio.h>
#include <stdlib.h>
void fill(int* data, int n);
int main(int argc, char** argv) {
  int n = 100, *data = calloc(n, sizeof *data);
#pragma omp target data map(alloc : data[0 : n])
  {
    fill(data, n);
#pragma omp target update from(data[0 : n]) if (argc == 1)
    printf("%d\\n", data[4] + 1);
  }
}
"""
STEPS = """
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
int main(int argc, char** argv) {
  int n = 500, *u = calloc(n, sizeof *u), sum = 0;
#pragma omp target data map(tofrom : u[0 : n])
  for (int step = atoi(argv[1]); step > 0; step--) {
    int m = 1 + step % n, *work = malloc(m * sizeof *work);
#pragma omp target teams distribute map(alloc : work[0 : m]) reduction(+ : sum)
    for (int i = 0; i < m; i++) sum += u[i] = work[i] = i % 2;
#pragma omp target update from(u[0 : n])
    free(work);
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\\n", usage.ru_maxrss);
}
"""


class Rebuilt(Case):
    @classmethod
    def setUpClass(cls):
        pass

    def execute(self, *command, **variables):
        uses_llvm = getattr(self, "compiler", "gcc") == "clang"
        paths = {} if uses_llvm else LIBRARY_PATHS_OF_GCC
        return super().execute(*command, **{**paths, **variables})

    def flags(self, *arguments):
        done = self.mapsan("flags", *arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.split()

    def build(self, compiler, *arguments, plain=False):
        flags = self.flags(*["--plain"] * plain, compiler)
        done = self.execute(compiler, "-O2", "-Werror", *flags, *arguments)
        self.assertEqual((done.returncode, done.stderr), (0, ""))

    def source(self, name, text):
        (self.folder / name).write_text(text)
        return name

    def summary(self, *command, status=0):
        done = self.mapsan("--json=r.json", *command)
        self.assertEqual(done.returncode, status, done.stderr)
        self.last_line = done.stderr.splitlines()[-1]
        return self.report()["summary"]

    def finds_the_example(self, *launcher):
        done = self.execute(*launcher, MAPSAN, "--json=r.json", "--require-exact", "./a.out")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("stale-host-read", [each["rule"] for each in self.report()["findings"]
                                          if each["severity"] == "warning"])


class Flags(Rebuilt):
    def test_the_example_is_found_and_runs_without_mapsan(self):
        for self.compiler in ("gcc", "clang"):
            with self.subTest(self.compiler):
                self.build(self.compiler, EXAMPLE, "-o", "plain", plain=True)
                self.build(self.compiler, "-c", EXAMPLE)
                self.build(self.compiler, "diffusion.o")
                bare = self.execute("./a.out")
                self.assertEqual((bare.returncode, bare.stdout),
                                 (0, self.execute("./plain").stdout))
                self.finds_the_example()
                self.assertEqual(self.report()["summary"]["accesses"], "all")

    def test_link_time_optimisation_and_a_fixed_address(self):
        self.build("gcc", "-flto", "-no-pie", "-Wl,--gc-sections", EXAMPLE)
        self.finds_the_example()

    @with_debians_compilers
    def test_a_wrapper_has_the_flags_of_its_compiler(self):
        self.assertEqual(self.flags("mpicc"), self.flags("gcc"))
        self.assertEqual(self.flags("--openacc", "mpifort"), self.flags("gfortran", "--openacc"))
        self.assertEqual(self.flags("--plain", "--openacc", "gcc"),
                         ["-g", "-fopenacc", "-foffload=disable"])

    def test_what_has_no_flags(self):
        for arguments in ([], ["nvfortran"], ["gcc", "g++"], ["--fast", "gcc"],
                          ["--openacc", "clang"]):
            with self.subTest(arguments):
                done = self.mapsan("flags", *arguments)
                self.assertEqual((done.returncode, done.stdout), (2, ""))

    def test_a_gcc_without_the_plugin(self):
        compiler = self.other_gcc("plugin")
        self.assertNotIn("-fplugin", " ".join(self.flags(compiler)))
        self.build(compiler, EXAMPLE)
        self.finds_the_example()
        self.assertIn("races within kernels", str(self.report()["summary"]["unchecked"]))
        done = self.execute(compiler, *self.flags(compiler), "-fsanitize=thread", "-c", EXAMPLE)
        self.assertIn("cannot be combined with -fsanitize=thread", done.stderr)

    @with_debians_compilers
    def test_an_update_of_a_declared_variable_without_the_plugin(self):
        flags = self.flags("--openacc", self.other_gcc("plugin"))
        lit = SOURCE / "tests/lit"
        self.execute("gcc", *flags, f"-I{lit}", lit / "openacc/declared.c").check_returncode()
        summary = self.summary("--strict", "./a.out", "reset")
        self.assertIn("updates of static variables", str(summary["unchecked"]))

    def other_gcc(self, headers):
        """One for which mapsan has no plugin, and whose folder for plugins is `headers`."""
        compiler = self.folder / "other-gcc"
        compiler.write_text('#!/bin/sh\ncase $1 in -dumpversion) echo 13 ;; '
                            f'-print-file-name=plugin) echo {headers} ;; '
                            '*) exec gcc "$@" ;; esac\n')
        compiler.chmod(0o755)
        return compiler

    def test_a_gcc_without_its_headers(self):
        done = self.mapsan("flags", self.other_gcc("plugin"))
        self.assertIn("-specs=", done.stdout)
        self.assertIn("install gcc-13-plugin-dev", done.stderr)

    def test_a_plugin_that_cannot_be_built(self):
        (self.folder / "include").mkdir()
        self.source("include/gcc-plugin.h", "")
        compiler = self.other_gcc(self.folder)
        for cache, attempts, reason in ((self.folder / "cache", 1, "the log is in"),
                                        (self.folder / "cache", 0, "the log is in"),
                                        (compiler, 0, "set XDG_CACHE_HOME")):
            done = self.execute(MAPSAN, "flags", compiler, XDG_CACHE_HOME=str(cache))
            self.assertIn("-specs=", done.stdout)
            self.assertIn(reason, done.stderr)
            self.assertEqual(done.stderr.count("building its plugin"), attempts)

    @with_debians_compilers
    def test_a_plugin_for_llvm_is_built_on_first_use(self):
        compiler = self.folder / "other-clang"
        compiler.write_text('#!/bin/sh\n[ "$1" = -dumpversion ] && echo 99 || exec clang "$@"\n')
        compiler.chmod(0o755)
        self.compiler = "clang"
        done = self.execute(MAPSAN, "flags", compiler, XDG_CACHE_HOME=str(self.folder))
        self.assertIn(f"-fpass-plugin={self.folder}/mapsan/", done.stdout, done.stderr)
        self.execute("clang", "-O1", *done.stdout.split(), EXAMPLE).check_returncode()
        self.finds_the_example()

    def test_older_versions_of_llvm_have_no_plugin(self):
        for version in (each.name for each in TOOLCHAINS.glob("1[0-9]")):
            with self.subTest(version):
                within = (SOURCE / "scripts/with-llvm.sh", version)
                done = self.execute(*within, "sh", "-c",
                                    f'clang -O1 $({MAPSAN} flags clang) {EXAMPLE}')
                self.assertEqual(done.returncode, 0, done.stderr)
                self.finds_the_example(*within)

    def test_cmake(self):
        self.source("kernel.c", KERNEL)
        self.source("main.c", MAIN)
        self.source("CMakeLists.txt", "cmake_minimum_required(VERSION 3.22)\nproject(app C CXX)\n"
                    "find_package(mapsan REQUIRED)\nadd_library(kernel STATIC kernel.c)\n"
                    "add_executable(app main.c)\ntarget_link_libraries(app kernel)\n"
                    "mapsan_instrument(kernel)\nmapsan_instrument(app)\n")
        for command in (("-S", ".", "-B", "out", f"-DCMAKE_PREFIX_PATH={BUILD}"),
                        ("--build", "out")):
            done = self.execute("cmake", *command)
            self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        self.summary("--strict", "--require-exact", "out/app")
        self.summary("--strict", "out/app", "faulty", status=86)


class InPart(Rebuilt):
    def setUp(self):
        super().setUp()
        self.source("kernel.c", KERNEL)
        self.source("main.c", MAIN)

    def test_an_object_with_a_kernel_is_not_rebuilt(self):
        for self.compiler in ("gcc", "clang"):
            with self.subTest(self.compiler):
                self.build(self.compiler, "-c", "kernel.c", plain=True)
                self.build(self.compiler, "main.c", "kernel.o")
                summary = self.summary("--strict", "./a.out")
                self.assertEqual((summary["accesses"], summary["not_rebuilt"]),
                                 ("some", [str(self.folder.resolve() / "a.out")]))
                self.assertIn("code in a.out is not rebuilt", self.last_line)
                self.summary("--require-exact", "./a.out", status=86)
                self.summary("./a.out", "faulty")
                self.assertIn("stale-host-read", self.rules())

    def test_only_a_library_is_rebuilt(self):
        self.build("gcc", "-shared", "-fPIC", "kernel.c", "-o", "libkernel.so")
        self.build("gcc", "main.c", "./libkernel.so", plain=True)
        self.assertEqual(self.summary("--strict", "./a.out")["accesses"], "some")

    def test_a_library_that_is_loaded_later(self):
        self.source("load.c", '#include <dlfcn.h>\nint main(int argc, char** argv) {\n'
                    '  int (*run)(int) = dlsym(dlopen("./libapp.so", RTLD_NOW), "run");\n'
                    '  run(argc);\n}\n')
        self.assertEqual(self.execute("gcc", "load.c", "-ldl").returncode, 0)
        for self.compiler in ("gcc", "clang"):
            with self.subTest(self.compiler):
                self.build(self.compiler, "-w", "-shared", "-fPIC", "-Dmain=run",
                           "main.c", "kernel.c", "-o", "libapp.so")
                self.summary("--strict", "--require-exact", "./a.out")
                self.summary("--strict", "./a.out", "faulty", status=86)

    def test_the_level_that_is_asked_for_counts(self):
        self.build("gcc", "main.c", "kernel.c")
        self.assertEqual(self.summary("--level=map", "./a.out")["accesses"], "none")
        self.summary("--level=map", "--require-exact", "./a.out", status=86)

    def test_saved_reports_keep_what_was_seen(self):
        self.build("gcc", "main.c", "kernel.c")
        self.summary("./a.out")
        shutil.move(self.folder / "r.json", self.folder / "all.json")
        self.assertEqual(self.mapsan("report", "--require-exact", "all.json").returncode, 0)
        older = json.loads((self.folder / "all.json").read_text())
        for key in ("accesses", "not_exact", "not_rebuilt"):
            del older["summary"][key]
        (self.folder / "older.json").write_text(json.dumps(older))
        done = self.mapsan("report", "--require-exact", "all.json", "older.json")
        self.assertEqual(done.returncode, 86, done.stderr)

    @with_debians_compilers
    def test_neighbours_in_mpi(self):
        self.build("mpicc", SOURCE / "tests/e2e/mpi/neighbours.c")
        for argument, status in (("cartesian", 0), ("graph", 0), ("distributed", 0), ("stale", 86)):
            with self.subTest(argument):
                done = self.mapsan("--strict", "mpirun", "-n", "2", "./a.out", argument, **MPI)
                self.assertEqual(done.returncode, status, done.stderr)
        self.assertIn("MPI_Neighbor_alltoall sends", done.stderr)


class Refusals(Rebuilt):
    def refused(self, done, words):
        self.assertNotEqual(done.returncode, 0)
        self.assertIn(words, done.stderr)

    def test_another_version(self):
        self.build("gcc", EXAMPLE)
        program = self.folder / "a.out"
        note = [struct.pack("<3I", 7, 4, version) + b"mapsan\0" for version in (3, 9999)]
        self.assertIn(note[0], program.read_bytes())
        program.write_bytes(program.read_bytes().replace(*note))
        self.refused(self.mapsan("./a.out"), "was rebuilt for another version of mapsan")

    def test_too_little_address_space(self):
        for self.compiler in ("gcc", "clang"):
            with self.subTest(self.compiler):
                self.build(self.compiler, EXAMPLE)
                limited = ("sh", "-c", 'ulimit -v 8000000 && exec "$@"', "sh")
                self.refused(self.execute(*limited, MAPSAN, "./a.out"), "ulimit -v unlimited")
                self.assertEqual(self.execute(*limited, "./a.out").returncode, 0)

    def test_a_stack_without_a_limit(self):
        self.build("gcc", EXAMPLE)
        self.finds_the_example("sh", "-c", 'ulimit -s "$(ulimit -Hs)" && exec "$@"', "sh")

    @with_debians_compilers
    def test_other_sanitizers(self):
        for self.compiler, other in (("gcc", "thread"), ("clang", "thread"), ("clang", "memory")):
            with self.subTest(self.compiler + other):
                done = self.execute(self.compiler, *self.flags(self.compiler),
                                    f"-fsanitize={other}", "-c", EXAMPLE)
                self.refused(done, "cannot be combined with -fsanitize=thread")

    def test_address_sanitizer_works_beside_it(self):
        self.build("gcc", "-fsanitize=address", EXAMPLE)
        self.finds_the_example("env", "ASAN_OPTIONS=detect_leaks=0")


@unittest.skipUnless(platform.machine() == "x86_64", "the figure is for pages of 4 KiB")
class Memory(Rebuilt):
    def test_it_does_not_grow_with_the_steps(self):
        self.build("gcc", self.source("steps.c", STEPS))
        command = [MAPSAN, "--log-file=/dev/null", self.folder / "a.out"]
        short, long = (int(subprocess.check_output([*command, steps],
                                                   env={**os.environ, **LIBRARY_PATHS_OF_GCC}))
                       for steps in ("10000", "100000"))
        self.assertLess(long - short, 1024)
