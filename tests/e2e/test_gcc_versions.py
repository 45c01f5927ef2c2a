"""A GCC or a libgomp that mapsan does not understand is refused, and the program is left alone.

The system's libgomp stands in for the others. A copy without some routines passes for an older one,
and a small library in front of it passes for a newer one.
"""

import os
from pathlib import Path

from harness import BUILD, LIBRARY_PATHS_OF_GCC, Case

ROOT = Path(os.environ.get("MAPSAN_LLVM_ROOT", "/opt/mapsan-llvm"))
# The routine by which each version is recognised.
FIRST_EXPORTS = {16: "omp_target_memset", 15: "GOMP_interop", 14: "GOMP_target_map_indirect_ptr",
                 13: "omp_get_mapped_ptr", 12: "GOMP_teams4", 11: "GOMP_alloc", 10: "acc_attach",
                 9: "GOMP_taskwait_depend", 8: "acc_pcopyin"}
# On a device the kernel follows a null pointer. On the host it works.
FAULTY = """#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
int work(void) {
  int* data = calloc(8, sizeof(int));
#pragma omp target
  data[0] = 1;
  printf("%d devices, %d\\n", omp_get_num_devices(), data[0]);
  return 0;
}
int main(void) { CALL; return work(); }"""
OPENMP = """#include <omp.h>
#include <unistd.h>
int main(void) {
  int x = 0, y = 0, device = omp_get_default_device(), host = omp_get_initial_device();
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : x) shared(x)
    usleep(50000), x = 1;
#pragma omp target depend(in : x) map(tofrom : x)
    x *= 2;
  }
  int* block = omp_target_alloc(sizeof x, device);
  if (omp_target_memcpy(block, &x, sizeof x, 0, 0, device, host) ||
      omp_target_memcpy(&y, block, sizeof x, 0, 0, host, device))
    return 3;
  omp_target_free(block, device);
  return y != 2;
}"""
OPENACC = """int main(void) {
  int a[8] = {0};
#pragma acc enter data copyin(a) async(1)
#pragma acc parallel loop present(a) wait(1, 2) async(3)
  for (int k = 0; k < 8; k++) a[k] = k;
#pragma acc wait
#pragma acc exit data copyout(a)
#pragma acc parallel copy(a) if (a[7] != 7)
  a[7] = 8;
  return a[7] != 8;
}"""
NEWER = """#include <stdlib.h>
void GOMP_barrier(void), GOMP_atomic_start(void), GOMP_atomic_end(void);
void GOMP_reduction_start(void) { GOMP_atomic_start(); }
void GOMP_reduction_end(void) { GOMP_atomic_end(); }
void GOMP_barrier_ext(int kind) { kind == 2 ? GOMP_barrier() : abort(); }
_Bool GOMP_barrier_cancel_ext(int kind) { return GOMP_barrier_ext(kind), 0; }
void GOMP_target_novelty(void) {}
void GOACC_init(int number, int type) { abort(); }
void GOACC_set_device(int number, int type) { abort(); }
void GOACC_shutdown(int number, int type) { abort(); }"""
# The barrier is the only wait for the kernel.
BARRIER = """void GOMP_barrier_ext(int);
_Bool GOMP_barrier_cancel_ext(int);
int main(void) {
  int x = 0;
#pragma omp parallel num_threads(2)
  {
#pragma omp single nowait
#pragma omp target nowait map(tofrom : x)
    x = 1;
    CALL;
#pragma omp single nowait
#pragma omp target map(tofrom : x)
    x += 1;
  }
  return x != 2;
}"""
IN_KERNEL = """#include <omp.h>
void GOMP_reduction_start(void), GOMP_reduction_end(void);
_Bool GOMP_barrier_cancel_ext(int);
int main(void) {
  int own[2], sum = 0;
#pragma omp target parallel num_threads(2) map(tofrom : sum) map(from : own)
  {
    int thread = omp_get_thread_num();
    own[thread] = thread + 1;
    GOMP_barrier_cancel_ext(2);
    int other = own[1 - thread];
    CALL(GOMP_reduction_start());
    sum += other;
    CALL(GOMP_reduction_end());
  }
  return sum != 3;
}"""
DIRECTIVES = """#include <openacc.h>
void GOACC_init(int, int), GOACC_set_device(int, int), GOACC_shutdown(int, int);
int main(void) {
  int x = 0;
  GOACC_init(-1, acc_device_nvidia);
  GOACC_set_device(1, acc_device_default);
  int number = acc_get_device_num(acc_device_nvidia);
#pragma acc parallel copy(x) async
  x = 1;
  GOACC_shutdown(-1, acc_device_none);
  GOACC_set_device(-1, acc_device_host);
  return x != 1 || number != 1 || acc_get_device_type() != acc_device_host;
}"""


class GccVersions(Case):
    @classmethod
    def setUpClass(cls):
        """No test here needs the program that is built with clang."""

    def gcc(self, source, *flags, output="program", compiler="gcc"):
        done = self.execute(compiler, "-g", "-w", "-fopenmp", "-foffload=disable", "-DCALL=", "-xc",
                            "-", "-xnone", *flags, "-o", output, stdin=source,
                            **LIBRARY_PATHS_OF_GCC)
        self.assertEqual(done.returncode, 0, done.stderr)

    def install(self, name, renamed):
        """Copies the system's libgomp into the test's folder, with some of its texts changed."""
        found = self.execute("gcc", "-print-file-name=libgomp.so", **LIBRARY_PATHS_OF_GCC)
        content = Path(found.stdout.strip()).read_bytes()
        for old, new in renamed.items():
            content = content.replace(f"\0{old}\0".encode(), f"\0{new}\0".encode())
        (self.folder / name).write_bytes(content)

    def install_older(self, version):
        self.install("libgomp.so.1", {name: name[:-1] + "X"
                                      for since, name in FIRST_EXPORTS.items() if since > version})

    def install_newer(self, symbol_version="GOMP_6.0.2"):
        """Returns what a program must be linked with."""
        self.install("libreal.so.1", {"libgomp.so.1": "libreal.so.1"})
        (self.folder / "versions").write_text(f"{symbol_version} {{ global: GO*; }};")
        self.gcc(NEWER, "-fno-openmp", "-shared", "-fPIC", "libreal.so.1",
                 "-Wl,-soname=libgomp.so.1,--version-script=versions", output="libgomp.so.1")
        return "-Wl,--no-as-needed", "libgomp.so.1", "libreal.so.1"

    def sign(self, file, *compilers):
        (self.folder / "comment").write_text("".join(f"GCC: {each}\0" for each in compilers))
        self.execute("objcopy", "--update-section", ".comment=comment", file).check_returncode()

    def check(self, *options, **variables):
        variables.setdefault("LD_LIBRARY_PATH", self.folder)
        return self.mapsan("--json=r.json", *options, "./program", **variables)

    def reasons(self):
        return [gap["why"] for gap in self.report()["summary"]["unchecked"]
                if "fails_strict" in gap]

    def expect_refusal(self, reason, **variables):
        variables.setdefault("LD_LIBRARY_PATH", self.folder)
        bare = self.execute("./program", **variables)
        done = self.check(**variables)
        self.assertEqual((done.returncode, done.stdout), (bare.returncode, bare.stdout))
        self.assertEqual(done.stderr.splitlines()[-1], "mapsan: no offloading could be checked")
        self.assertEqual(self.rules(), [])
        self.assertRegex("".join(self.reasons()), reason)
        self.assertEqual(self.check("--strict", **variables).returncode, bare.returncode or 86)

    def expect_pass(self, runtime, *options, **variables):
        done = self.check(*options, **variables)
        self.assertEqual((done.returncode, self.rules(), self.reasons()), (0, [], []), done.stderr)
        self.assertIn(runtime, done.stderr)

    def test_a_libgomp_that_is_too_old(self):
        self.install_older(7)
        for source in (FAULTY, OPENACC):
            self.gcc(source, "-fopenacc")
            self.expect_refusal("its libgomp is older than that of GCC 8")

    def test_a_libgomp_that_is_too_new(self):
        self.gcc(FAULTY, *self.install_newer("GOMP_7.0"))
        self.expect_refusal("newer than that of GCC 17, and has the symbol version GOMP_7.0")

    def test_a_real_device_with_the_libgomp_of_gcc_11(self):
        self.install_older(11)
        for source in (OPENMP, OPENACC):
            self.gcc(source, "-fopenacc")
            self.expect_refusal("on a GPU, the libgomp of GCC 11 counts",
                                LD_LIBRARY_PATH=f"{self.folder}:{BUILD}/tests/gomp")

    def test_a_compiler_that_is_too_old_or_too_new(self):
        self.gcc(FAULTY, "-g0")
        for version in (10, 18):
            self.sign("program", "(GNU) 8.5.0 20210514 (Red Hat 8.5.0-22)",
                      f"(Some (vendor) 1) {version}.1.0")
            self.expect_refusal(f"it was compiled by GCC {version}, .*with GCC 11 to 17")

    def test_the_debug_information_tells_an_old_compiler_on_a_newer_system(self):
        self.gcc(FAULTY)
        version = self.execute("gcc", "-dumpfullversion").stdout.strip().encode()
        program = self.folder / "program"
        program.write_bytes(program.read_bytes().replace(b" " + version, b" 10" + version[2:]))
        self.sign("program", "(GNU) 11.5.0 20240719 (Red Hat 11.5.0-5)", "(Spack GCC) 10.5.0")
        self.expect_refusal("it was compiled by GCC 10")

    def test_the_start_files_of_an_older_system_do_not_count(self):
        self.gcc(FAULTY, "-g0")
        self.sign("program", "(GNU) 8.5.0 20210514 (Red Hat 8.5.0-22)", "(GNU) 13.3.1 20240611")
        self.check()
        self.assertEqual((self.rules()[0], self.reasons()), ("unmapped-pointer", []))

    def test_a_library_of_an_old_compiler_that_comes_with_dlopen(self):
        self.gcc(OPENMP, "-shared", "-fPIC", "-Dmain=work", output="libold.so")
        self.sign("libold.so", "(GNU) 9.5.0")
        self.gcc("""#include <dlfcn.h>
            int main(void) {
            #pragma omp target
              ;
              return ((int (*)(void))dlsym(dlopen("libold.so", RTLD_NOW), "work"))();
            }""")
        self.assertEqual(self.check("--strict").returncode, 86)
        self.assertIn("libold.so was compiled by GCC 9", "".join(self.reasons()))

    def test_a_new_directive_while_another_threads_dlopen_runs_a_construct(self):
        self.gcc("""extern volatile int stage;
            int usleep(unsigned);
            __attribute__((constructor)) static void start(void) {
              stage = 1;
              usleep(300000);
            #pragma omp target
              ;
            }""", "-shared", "-fPIC", output="liblate.so")
        self.gcc("""#include <dlfcn.h>
            #include <pthread.h>
            volatile int stage;
            static void* load(void* name) { return dlopen(name, RTLD_NOW); }
            int main(void) {
              pthread_t loader;
            #pragma omp target
              ;
              pthread_create(&loader, 0, load, "liblate.so");
              while (!stage) {}
            #pragma omp target
              ;
              return pthread_join(loader, 0);
            }""", "-rdynamic", "-pthread")
        self.assertEqual(self.check().returncode, 0)

    def test_an_old_library_of_host_code_in_the_same_file_does_not_count(self):
        self.gcc("void threaded(void) {}", "-c", output="old.o")
        version = self.execute("gcc", "-dumpfullversion").stdout.strip().encode()
        old = self.folder / "old.o"
        old.write_bytes(old.read_bytes().replace(b" " + version, b" 10" + version[2:]))
        self.gcc(FAULTY, "-c", output="new.o")
        self.gcc("", "-fno-openmp", "old.o", "new.o", "-lgomp")
        self.check()
        self.assertEqual((self.rules()[0], self.reasons()), ("unmapped-pointer", []))

    def test_entry_points_without_a_hook(self):
        self.gcc(FAULTY, '-DCALL=if (getenv("NEVER")) GOMP_target_update()')
        self.expect_refusal("it calls GOMP_target_update, as only GCC 5 and older do")
        self.gcc(FAULTY, "-DCALL=GOMP_target_novelty()", *self.install_newer())
        self.expect_refusal("it calls GOMP_target_novelty, a routine of the libgomp of GCC 17")

    def test_the_barriers_of_gcc_17_are_waits(self):
        libraries = self.install_newer()
        for barrier in ("GOMP_barrier_ext", "GOMP_barrier_cancel_ext"):
            self.gcc(BARRIER, f"-DCALL={barrier}(2)", *libraries)
            self.expect_pass("GCC 17, virtual")
        self.gcc(BARRIER, *libraries)
        self.check()
        self.assertIn("missing-wait", self.rules())

    def test_the_barriers_and_reductions_of_gcc_17_order_the_threads_of_a_kernel(self):
        flags = *self.mapsan("flags", "gcc").stdout.split(), "-UCALL", *self.install_newer()
        self.gcc(IN_KERNEL, *flags, "-DCALL(call)=call")
        self.expect_pass("GCC 17, virtual", "--require-exact")
        self.gcc(IN_KERNEL, *flags, "-DCALL(call)=")
        self.check()
        self.assertEqual(self.rules(), ["kernel-race"])

    def test_the_openacc_directives_of_gcc_17_choose_a_virtual_device(self):
        self.gcc(DIRECTIVES, "-fopenacc", *self.install_newer())
        self.expect_pass("GCC 17, virtual", "--virtual-devices=2")

    def test_a_newer_compiler_on_the_libgomp_of_rhel_8(self):
        compiler, libgomp = ROOT / "gcc-11/bin/gcc", ROOT / "libgomp-8"
        if not (ROOT / "gcc-11/complete").exists() or not (libgomp / "complete").exists():
            self.skipTest("GCC 11 or the libgomp of GCC 8 is missing")
        # conda's compiler names its own libraries' folder, which then comes second.
        flags = ["-fopenacc", "-Wl,--enable-new-dtags"]
        (self.folder / "libgomp.so.1").symlink_to(libgomp / "lib/libgomp.so.1.0.0")
        for source in (OPENMP, OPENACC):
            self.gcc(source, *flags, compiler=compiler)
            self.expect_pass("GCC 8, virtual")
        self.expect_pass("GCC 8, no device", "--device=none")
        self.gcc(FAULTY, *flags, compiler=compiler)
        self.check()
        self.assertIn("unmapped-pointer", self.rules())

    def test_flags_refuses_a_compiler_that_is_too_old_or_too_new(self):
        for version in (10, 18):
            compiler = self.folder / "gcc"
            compiler.write_text(f'#!/bin/sh\n[ "$1" = --version ] && echo gcc || echo {version}')
            compiler.chmod(0o755)
            for plain in ([], ["--plain"]):
                done = self.mapsan("flags", *plain, compiler)
                self.assertEqual((done.returncode, done.stdout), (2, ""))
                self.assertIn(f"is GCC {version}, and mapsan checks only what GCC 11 to 17",
                              done.stderr)
