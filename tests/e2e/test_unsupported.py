"""Offloading that mapsan cannot check is named, and fails --strict.

libgomp is the real one. The other runtimes cannot be had in these forms, so a few lines that refuse
every kernel stand in for them, under the file names of the vendors' libraries.
"""

import os
import platform
import subprocess
import tempfile
from pathlib import Path

from harness import LIBRARY, Case, sarif_run, with_debians_compilers
from with_mpi import LOCAL

KERNEL = """int main(void) {
  int x = 0;
#pragma omp target map(tofrom: x)
  x = 1;
  return x != 1;
}"""
RUNTIME = """const char variable[] = "LIBOMPTARGET_INFO";
void __tgt_register_lib(void) {}
void __tgt_unregister_lib(void) {}
int __tgt_target_kernel(void) { return -1; }"""
LOADER = """#include <dlfcn.h>
int main(int count, char** words) { return !dlopen(words[1], RTLD_NOW); }"""
STARTER = """#define _GNU_SOURCE
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#define WAY(name, ...) if (!strcmp(words[1], #name)) name(__VA_ARGS__)
int main(int count, char** words) {
  char *path = words[2], *all[] = {path, "-c", "exit ${STATUS}$0", "2", 0};
  char* own[] = {"STATUS=4", 0};
  int child, status = -1;
  WAY(execv, path, all);
  WAY(execvp, path, all);
  WAY(execve, path, all, own);
  WAY(execvpe, path, all, own);
  WAY(execl, path, all[0], all[1], all[2], all[3], NULL);
  WAY(execlp, path, all[0], all[1], all[2], all[3], NULL);
  WAY(execle, path, all[0], all[1], all[2], all[3], NULL, own);
  WAY(posix_spawn, &child, path, 0, 0, all, own);
  WAY(posix_spawnp, &child, path, 0, 0, all, own);
  wait(&status);
  return WEXITSTATUS(status);
}"""
STATIC = "it is a static executable"


@with_debians_compilers
class Unsupported(Case):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.built = Path(folder.name)

        def gcc(output, *arguments, source=None):
            # LLVM's folder has a libgomp of its own.
            subprocess.run(["gcc", "-w", "-foffload=disable", *(["-xc", "-"] if source else []),
                            *arguments, "-o", output], input=source, text=True, cwd=cls.built,
                           check=True, env={**os.environ, "LIBRARY_PATH": "/usr/lib"})

        gcc("gcc.o", "-c", "-fopenmp", source=KERNEL)
        gcc("static", "gcc.o", "-static", "-s", "-lgomp")
        gcc("static-libgomp", "gcc.o", "-s", "-l:libgomp.a")
        gcc("static-starter", "-static", source=STARTER)
        gcc("starter", source=STARTER)
        gcc("loader", source=LOADER)
        subprocess.run(["clang", "-fopenmp", f"-fopenmp-targets={platform.machine()}-pc-linux-gnu",
                        "--offload-host-only", "-c", "-xc", "-", "-o", cls.built / "clang.o"],
                       input=KERNEL, text=True, check=True)
        gcc("runtime.o", "-c", "-fPIC", source=RUNTIME)
        gcc("static-libomptarget", "clang.o", "runtime.o", "-s")
        for name in ("acchost", "crayacc_amdgpu", "other"):
            gcc(f"lib{name}.so", "-shared", "runtime.o")
            gcc(name, "clang.o", cls.built / f"lib{name}.so")

    def expect(self, reason, *command, **variables):
        done = self.mapsan("--strict", "--json=r.json", *command, **variables)
        self.assertEqual(done.returncode, 86, done.stderr)
        self.assertNotIn("made no call", done.stderr)
        self.assertNotIn("nothing was offloaded", done.stderr)
        (gap,) = (gap for gap in self.report()["summary"]["unchecked"] if "fails_strict" in gap)
        self.assertIn(reason, gap["why"])
        self.assertIn(f"unchecked: {gap['what']}", done.stderr)
        return gap

    def test_each_kind_is_named_also_in_a_script_that_offloads_elsewhere(self):
        for name, reason in (("acchost", "NVIDIA HPC SDK"), ("crayacc_amdgpu", "HPE Cray's CCE"),
                             ("other", "its runtime is in libother.so"), ("static", STATIC),
                             ("static-libgomp", "libgomp is linked into it statically"),
                             ("static-libomptarget", "libomptarget is linked into it")):
            with self.subTest(name):
                program = self.built / name
                for command in ([program], ["sh", "-c", f"{program} && {self.program}"]):
                    gap = self.expect(reason, *command)
                    self.assertEqual((gap["what"], gap["count"]), (f"offloading by {name}", 1))
                self.assertEqual(self.mapsan(program).returncode, 0)

    def test_sarif_and_junit_are_unsuccessful(self):
        self.expect(STATIC, "--sarif=r.sarif", "--junit=r.xml", self.built / "static")
        (invocation,) = sarif_run(self, self.folder / "r.sarif")["invocations"]
        self.assertFalse(invocation["executionSuccessful"])
        self.assertIn('failures="1"', (self.folder / "r.xml").read_text())

    def test_the_ranks_of_mpirun(self):
        for name, reason in (("static", STATIC), ("acchost", "NVIDIA")):
            gap = self.expect(reason, "mpirun.openmpi", "-n", "2", self.built / name, **LOCAL)
            self.assertEqual(gap["count"], 2)

    def test_every_way_to_start_a_program(self):
        for way in ("execv execvp execve execvpe execl execlp execle posix_spawn "
                    "posix_spawnp").split():
            with self.subTest(way):
                searches = "p" in way.removeprefix("posix_spawn")
                self.expect(STATIC, self.built / "starter", way,
                            "static" if searches else self.built / "static",
                            PATH=f"/missing::{self.built}")
                # The arguments and the environment arrive whole.
                done = self.mapsan(self.built / "starter", way, "/bin/sh", STATUS=1)
                self.assertEqual(done.returncode, 42 if way[-1] == "e" or "spawn" in way else 12)

    def test_a_runtime_that_comes_with_dlopen(self):
        self.expect("NVIDIA", self.built / "loader", self.built / "libacchost.so")

    def test_a_static_program_without_kernels_is_blamed_only_if_nothing_was_seen(self):
        starter = self.built / "static-starter"
        for command in ([starter], ["env", starter]):
            self.assertEqual(self.mapsan("--strict", *command, "execv", self.program).returncode, 0)
        self.expect(STATIC, starter, "execv", "/bin/true")

    def test_a_static_libgomp_of_a_gcc_that_makes_no_table_of_kernels(self):
        self.execute("objcopy", "--rename-section", ".gnu.offload_funcs=.other",
                     self.built / "static-libgomp", "plain").check_returncode()
        self.expect("libgomp is linked into it statically", "./plain")

    def test_the_dynamic_loader_and_damaged_files_are_not_taken_for_static_programs(self):
        loader = next(Path("/usr/lib").glob("*/ld-linux*.so.?"))
        self.assertIn("made no call", self.mapsan(loader, "/bin/true").stderr)
        whole = (self.built / "static").read_bytes()
        for size in (0, 20, 64):
            (self.folder / "cut").write_bytes(whole[:size])
            (self.folder / "cut").chmod(0o755)
            self.assertIn("made no call", self.mapsan("sh", "-c", "./cut; true").stderr)

    def test_without_the_launcher(self):
        for options, status in (("json=r.json", 0), ("strict json=r.json", 86)):
            done = self.execute(self.built / "acchost", LD_PRELOAD=LIBRARY, MAPSAN_OPTIONS=options)
            self.assertEqual(done.returncode, status)
            self.assertIn("NVIDIA", self.report()["summary"]["unchecked"][0]["why"])
        done = self.execute("env", self.built / "static", LD_PRELOAD=LIBRARY)
        self.assertIn(STATIC, done.stderr)

    def test_beside_a_supported_runtime_without_the_launcher(self):
        self.execute("gcc", "-shared", "-xc", "/dev/null", "-o", "libacchost.so").check_returncode()
        done = self.execute(self.program, LD_PRELOAD=f"{LIBRARY}:./libacchost.so",
                            MAPSAN_OPTIONS="strict")
        self.assertEqual(done.returncode, 86)
        self.assertRegex(done.stderr, r"(?s)NVIDIA.*mapsan: 0 errors, .* in [1-9]\d* construct")
        self.assertEqual(done.stderr.count("0 errors"), 1)
