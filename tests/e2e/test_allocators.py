"""The program's own allocator stays in charge, and is seen where it can be."""

from harness import (LIBRARY, LIBRARY_PATHS_OF_GCC, SOURCE, Case, compile_offload,
                     with_debians_compilers)


class Allocators(Case):
    def check(self, *flags, **variables):
        # clang would link a sanitizer into the device image too, so the offloading is in a library.
        library = self.folder / "libapp.so"
        compile_offload(SOURCE / "tests/lit/rules/lifetimes.c", library, "-w", "-shared", "-fPIC",
                        f"-I{SOURCE}/tests/lit")
        self.execute("clang", *flags, library, "-o", "app").check_returncode()
        variables["ASAN_OPTIONS"] = "detect_leaks=0"
        for level in ("data", "access"):
            done = self.mapsan(f"--level={level}", "./app", "mapped_by_callee", **variables)
            self.assertEqual(done.returncode, 0, done.stderr)
        done = self.mapsan("--level=map", "--json=r.json", "./app", "freed", "faulty", **variables)
        self.assertEqual(done.returncode, 0, done.stderr)

    @with_debians_compilers
    def test_jemalloc(self):
        self.check(LD_PRELOAD="libjemalloc.so.2")
        self.assertEqual(self.rules(), ["freed-while-mapped"])

    def test_a_malloc_of_the_programs_own_that_forwards(self):
        self.check("-fno-builtin", SOURCE / "tests/e2e/own_malloc.c")
        self.assertEqual(self.rules(), ["freed-while-mapped"])

    @with_debians_compilers
    def test_a_sanitizer_in_the_executable_hides_the_heap(self):
        self.check("-fsanitize=address")
        self.assertEqual(self.rules(), [])
        self.assertIn("allocator", self.report()["summary"]["unchecked"][0]["why"])

    def test_a_shared_sanitizer_still_finds_its_own_errors(self):
        (self.folder / "a.cpp").write_text("int main() { int* p = new int; delete p; return *p; }")
        self.execute("g++", "-fsanitize=address", "a.cpp").check_returncode()
        self.assertIn("heap-use-after-free", self.execute("./a.out", LD_PRELOAD=LIBRARY).stderr)

    def test_a_shared_sanitizer_reports_only_the_program_s_leaks(self):
        (self.folder / "a.c").write_text("""#include <stdlib.h>
            void forgets(void) { for (int i = 0; i < 9; i++) *(volatile char*)malloc(77) = 0; }
            int main(int count, char** words) {
            #pragma omp target teams map(count)
              count--;
              if (count > 0) forgets();
            }""")
        (self.folder / "known").write_text("leak:forgets")
        self.execute("gcc", "-g", "-fopenmp", "-foffload=disable", "-fsanitize=address", "a.c",
                     **LIBRARY_PATHS_OF_GCC).check_returncode()
        for level in ("map", "access"):
            def run(*words, **variables):
                return self.mapsan(f"--level={level}", "--device=virtual", "./a.out", *words,
                                   **LIBRARY_PATHS_OF_GCC, **variables)

            with self.subTest(level):
                self.assertEqual(run().returncode, 0)
                self.assertRegex(run("leaks").stderr, r"Direct leak .*\n(.*#.*\n)*.* in forgets")
                self.assertEqual(run("leaks", LSAN_OPTIONS="suppressions=known").returncode, 0)

    def test_a_munmap_of_the_programs_own_costs_only_what_mmap_returns(self):
        (self.folder / "a.c").write_text("""#include <dlfcn.h>
            #include <stdlib.h>
            int munmap(void* begin, size_t size) {
              return ((int (*)(void*, size_t))dlsym((void*)-1, "munmap"))(begin, size);
            }
            int main(int count, char** words) {
              int* a = calloc(8, sizeof(int));
            #pragma omp target data map(to : a[0 : 8 * count])
              ;
              free(a);
            }""")
        compile_offload(self.folder / "a.c", self.folder / "a", "-rdynamic")
        done = self.mapsan("--strict", "./a")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("has a munmap of its own", done.stderr)
        self.assertIn("[section-out-of-bounds]", self.mapsan("./a", "too long").stderr)

    def test_a_first_allocation_leaves_dlerror_alone(self):
        (self.folder / "a.cpp").write_text("""#include <dlfcn.h>
            #include <cstdlib>
            int main() {
              dlopen("no-such-library.so", RTLD_NOW);
              delete[] new int[4];
              std::free(std::aligned_alloc(64, 64));
              return dlerror() == nullptr;
            }""")
        self.execute("g++", "a.cpp", "-ldl").check_returncode()
        self.assertEqual(self.execute("./a.out", LD_PRELOAD=LIBRARY).returncode, 0)

    def test_a_cxx_library_loaded_locally_keeps_its_exceptions(self):
        (self.folder / "a.cpp").write_text("""#include <new>
            extern "C" int run() {
              delete[] new int[4];
              try { return !!::operator new(~0UL / 4); } catch (std::bad_alloc&) { return 7; }
            }""")
        self.execute("g++", "-shared", "-fPIC", "a.cpp", "-o", "a.so").check_returncode()
        script = "import ctypes; exit(ctypes.CDLL('./a.so').run())"
        self.assertEqual(self.execute("python3", "-c", script, LD_PRELOAD=LIBRARY).returncode, 7)
