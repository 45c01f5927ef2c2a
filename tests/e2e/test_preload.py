"""The library on its own, under LD_PRELOAD."""

import re
import signal

from harness import LIBRARY, Case


class Preload(Case):
    def preloaded(self, options, *command):
        return self.execute(*command, LD_PRELOAD=LIBRARY, MAPSAN_OPTIONS=options)

    def test_reports_and_fails_the_run(self):
        done = self.preloaded("json=r.json", self.program, "error", "output")
        self.assertEqual((done.returncode, done.stdout), (86, "output\n"))
        self.assertIn("mapsan: 1 error", done.stderr)
        self.assertEqual(self.rules(), ["map-extension"])

    def test_knows_its_own_code_under_another_name(self):
        link = self.folder / "checker.so"
        link.symlink_to(LIBRARY)
        done = self.execute(self.program, "error", LD_PRELOAD=link)
        self.assertIn("[map-extension]", done.stderr)
        self.assertNotIn("mapsan::", done.stderr)

    def test_still_reports_after_static_destructors_have_run(self):
        done = self.preloaded("json=r.json", self.program, "error", "fail")
        self.assertEqual(done.returncode, 3)
        self.assertEqual(self.rules(), ["map-extension", "leak"])

    def test_has_saved_its_report_when_the_runtime_aborts(self):
        done = self.preloaded("json=r.json", self.program, "abort")
        self.assertEqual(done.returncode, -signal.SIGABRT)
        self.assertEqual(self.rules(), ["map-extension"])

    def test_refuses_a_mistyped_option(self):
        done = self.preloaded("levle=map", self.program)
        self.assertEqual((done.returncode, done.stderr), (2, "mapsan: unknown option 'levle'\n"))

    def test_is_silent_in_a_process_that_never_offloads(self):
        done = self.preloaded("json=r.json", "sh", "-c", "echo out; exit 4")
        self.assertEqual((done.returncode, done.stdout, done.stderr), (4, "out\n", ""))
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_names_a_routine_that_the_runtime_lacks(self):
        (self.folder / "p.c").write_text("void GOMP_target_end_data(void) __attribute__((weak));"
                                         "int main(void) { GOMP_target_end_data(); }")
        self.execute("clang", "p.c").check_returncode()
        done = self.preloaded("", "./a.out")
        self.assertEqual(done.returncode, 127)
        self.assertIn("calls GOMP_target_end_data", done.stderr)

    def test_exports_only_hooks(self):
        listing = self.execute("nm", "-D", "--defined-only", "-j", LIBRARY).stdout.split()
        self.assertIn("__tgt_target_kernel", listing)
        hook = re.compile(r"__tgt_|(llvm_)?omp_target_|omp_get_mapped_ptr$"
                          r"|GLIBC_2\.(2\.5|17)$"
                          r"|GOMP_(target|offload)_|.*alloc|free$|.*memalign$|m(un|re)?map"
                          r"|_Z[nd][wal]|__asan_default_|sigaction$|(__sysv_)?signal$"
                          r"|mlockall$|sigsuspend$|_?exit$|_Exit$"
                          r"|sigprocmask$|pthread_sigmask$|(__)?[pf]?(read|write)|send|(__)?recv"
                          r"|getrandom$|aio_|lio_listio|pthread_(create|join)$"
                          r"|f?exec[lv]|posix_spawn"
                          r"|system$|popen$|omp_get_(num_devices|initial_device|device_num)_?$"
                          r"|omp_is_initial_device_?$|dlclose$|GOACC_|acc_"
                          r"|omp_(get_default_device|pause_resource|get_uid_from_device)_?$"
                          r"|omp_get_device_from_uid$"
                          r"|mapsan_module_loaded$|mapsan_note_(directive|concurrent_loop)$")
        self.assertEqual([name for name in listing if not hook.match(name)], [])

    def test_needs_no_library_but_the_system_s_own(self):
        needed = re.findall(r"NEEDED.*\[(.*?)[.]so", self.execute("readelf", "-d", LIBRARY).stdout)
        self.assertIn("libc", needed)
        own = "lib(c|m|dl|rt|pthread|gcc_s)$|ld-"
        self.assertEqual([name for name in needed if not re.match(own, name)], [])
