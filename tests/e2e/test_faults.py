"""No way of living or ending, and no broken surrounding, hangs a run or loses a finding unsaid."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import LIBRARY, MAPSAN, SOURCE, Case, compile_offload, needs, with_debians_compilers

RELOAD = """
import ctypes, _ctypes, sys
for _ in range(3):
    library = ctypes.CDLL(sys.argv[1], ctypes.RTLD_LOCAL)
    print(library.mistake())
    _ctypes.dlclose(library._handle)
"""


class Faults(Case):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.program, cls.library = Path(folder.name) / "program", Path(folder.name) / "libapp.so"
        compile_offload(SOURCE / "tests/e2e/hard_life.c", cls.program, "-O1")
        compile_offload(SOURCE / "tests/e2e/hard_life.c", cls.library, "-shared", "-fPIC")

    def check(self, *command, count=1, others=()):
        for level in ("map", "data", "access"):
            with self.subTest(level):
                done = self.mapsan(f"--level={level}", "--json=r.json", *command)
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertEqual(self.rules(), ["not-present", *others])
                self.assertEqual(self.report()["findings"][0]["count"], count)
        return done

    def test_fork_with_live_mappings_and_threads(self):
        self.check(self.program, "fork", others=["freed-while-mapped"])

    def test_exec(self):
        self.check(self.program, "exec", count=2)

    def test_exit_without_handlers(self):
        self.check(self.program, "_exit")

    def test_exit_from_another_thread(self):
        self.check(self.program, "thread", others=["leak"])

    def test_many_threads_with_nowait_and_dependences(self):
        self.check(self.program, "tasks")

    @with_debians_compilers  # LLVM 18 crashes on this by itself.
    def test_python_loads_and_unloads_an_offload_library(self):
        done = self.check(sys.executable, "-c", RELOAD, self.library, count=3)
        self.assertEqual(done.stdout, "100\n" * 3)

    def test_a_stripped_binary(self):
        self.execute("llvm-strip", self.program, "-o", "stripped").check_returncode()
        self.check("./stripped")

    @needs("gdb")
    def test_under_gdb(self):
        done = self.check("gdb", "-q", "-batch", "-ex", "handle SIGSEGV nostop noprint pass",
                          "-ex", "run", "--args", self.program)
        self.assertIn("exited normally", done.stdout)

    def both_ways(self, script, **keywords):
        """Runs a shell script whose "$@" is the program, under the launcher and preloaded."""
        options = {"MAPSAN_OPTIONS": "fail_on=warning:json=r.json"}
        for start in ([MAPSAN], ["env", f"LD_PRELOAD={LIBRARY}"]):
            with self.subTest(start[0]):
                (self.folder / "r.json").unlink(missing_ok=True)
                done = subprocess.run(["sh", "-c", script, "sh", *start, self.program], timeout=60,
                                      cwd=self.folder, env={**os.environ, **options}, **keywords)
                self.assertEqual((done.returncode, self.rules()), (86, ["not-present"]))

    def test_a_closed_standard_error_is_not_mistaken_for_the_programs_file(self):
        self.both_ways('"$@" file 2>&-')
        self.assertEqual((self.folder / "own").read_text(), "mine")

    def test_a_standard_error_that_nobody_reads(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.both_ways('"$@"', stderr=writer)
        os.close(writer)

    def in_own_mounts(self, script):
        if self.execute("unshare", "-rm", "true").returncode != 0:
            self.skipTest("mount namespaces are not allowed")
        return self.execute("unshare", "-rm", "sh", "-c", script, "sh", MAPSAN, self.program)

    def test_a_full_disk(self):
        done = self.mapsan("--log-file=/dev/full", "--sarif=/dev/full", self.program)
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, r"(?s)\[not-present\].*cannot write '/dev/full': No space")

    def test_a_disk_that_fills_during_the_run_keeps_a_valid_report(self):
        done = self.in_own_mounts(
            'mkdir disk && mount -t tmpfs -o size=16k none disk && "$1" --json=disk/r.json '
            'sh -c "cat /dev/zero >disk/filler; $2"; status=$?; cp disk/r.json .; exit $status')
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, r"(?s)\[not-present\].*cannot write '.*r.json': No space")
        self.assertFalse(self.report()["summary"]["complete"])

    def test_a_full_or_missing_shared_memory_mount(self):
        # libomp has a file of its own there, and takes /tmp if it cannot make that.
        for mount in ("-o size=4k,nr_inodes=1 none /dev/shm", "none /dev"):
            done = self.in_own_mounts(f'mount -t tmpfs {mount} && "$1" --json=r.json "$2"')
            self.assertEqual((done.returncode, self.rules()), (0, ["not-present"]), done.stderr)

    def test_a_limit_on_file_size_is_named(self):
        done = self.execute("sh", "-c", 'ulimit -f 100; "$0" true', MAPSAN)
        self.assertEqual(done.returncode, 2)
        self.assertIn("ulimit -f", done.stderr)
