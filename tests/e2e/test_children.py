"""The processes that a checked program starts are followed, or listed as unchecked."""

import shlex
import subprocess

from harness import LIBRARY, MAPSAN, Case

SHELL = r"""
#include <stdlib.h>
int main(int argc, char** argv) { clearenv(); return system(argv[argc - 1]) != 0; }
"""


class Children(Case):
    def assert_followed(self, *command):
        done = self.mapsan("--json=r.json", *command)
        self.assertEqual((done.returncode, self.rules()), (86, ["map-extension"]), done.stderr)
        self.assertEqual(done.stderr.count("[map-extension]"), 1)

    def library_path(self):
        return "LD_LIBRARY_PATH=" + self.execute("printenv", "LD_LIBRARY_PATH").stdout.strip()

    def need_namespaces(self):
        if self.execute("unshare", "-Urm", "true").returncode != 0:
            self.skipTest("this system refuses user namespaces")

    def test_a_child_with_an_empty_environment(self):
        self.assert_followed("env", "-i", self.library_path(), self.program, "error")

    def test_a_child_that_system_starts_after_clearenv(self):
        (self.folder / "shell.c").write_text(SHELL)
        self.execute("clang", "shell.c", "-o", "shell").check_returncode()
        self.assert_followed("./shell", f"{self.library_path()} {self.program} error")

    def test_a_child_keeps_its_own_preloaded_library(self):
        self.assert_followed("env", "LD_PRELOAD=libm.so.6", self.program, "error")
        done = self.mapsan("env", "LD_PRELOAD=libm.so.6", "printenv", "LD_PRELOAD")
        self.assertEqual(done.stdout, f"{LIBRARY}:libm.so.6\n")

    def test_a_child_in_other_namespaces(self):
        self.need_namespaces()
        for flags in ("-Ur", "-Urn", "-Urpf"):
            with self.subTest(flags):
                # libomp names a file after its process, and an old one crashes on another user's.
                if self.execute("unshare", flags, self.program).returncode < 0:
                    self.skipTest("the program crashes there by itself")
                self.assert_followed("unshare", flags, self.program, "error")

    def test_a_child_that_cannot_reach_the_launcher_is_listed(self):
        self.need_namespaces()
        closes = ("import os, sys; os.closerange(3, 2000); "
                  "os.execv(sys.argv[1], sys.argv[1:])")
        done = self.mapsan("--strict", "sh", "-c", f"{self.program}; unshare -Ur python3 -c "
                           f"{shlex.quote(closes)} {self.program} error")
        self.assertEqual(done.returncode, 86)
        self.assertIn(f"unchecked: '{self.program}': a program that runs in a container",
                      done.stderr)

    def test_a_child_that_ends_soon_after_the_program(self):
        self.assert_followed("sh", "-c", f"(while kill -0 $$; do :; done; {self.program} error) "
                             ">/dev/null 2>&1 &")

    def test_a_child_that_goes_on_is_listed(self):
        # It ends when the test closes its input.
        command = f"{self.program}; exec 3<&0; cat <&3 >/dev/null 2>&1 &"
        with subprocess.Popen([MAPSAN, "--strict", "sh", "-c", command],
                              stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            self.assertEqual(process.wait(60), 86)
            process.stdin.close()
            self.assertIn("unchecked: what the process 'cat' does from now on",
                          process.stderr.read())
