"""The launcher, as a user meets it."""

import os
import signal
import subprocess

from harness import MAPSAN, Case, needs


class ExitStatus(Case):
    def test_follows_the_findings_and_the_options(self):
        for options, words, status in [
            ([], [], 0),
            ([], ["warning"], 0),
            ([], ["error"], 86),
            (["--fail-on=warning"], ["warning"], 86),
            (["--fail-on", "never"], ["error"], 0),
            (["--error-exitcode=7"], ["error"], 7),
            ([], ["error", "fail"], 3),
        ]:
            with self.subTest(options=options, words=words):
                self.assertEqual(self.mapsan(*options, self.program, *words).returncode, status)

    def test_flags_override_the_environment(self):
        variable = "error_exitcode=9:fail_on=warning"
        done = self.mapsan(self.program, "warning", MAPSAN_OPTIONS=variable)
        self.assertEqual(done.returncode, 9)
        done = self.mapsan("--error-exitcode=5", self.program, "warning", MAPSAN_OPTIONS=variable)
        self.assertEqual(done.returncode, 5)

    def test_halt_stops_at_the_first_error(self):
        done = self.mapsan("--halt-on-error", self.program, "warning", "before", "error", "after")
        self.assertEqual((done.returncode, done.stdout), (86, "before\n"))

    @needs("gdb")
    def test_gdb_catches_the_halt(self):
        done = self.mapsan("--halt-on-error", "gdb", "-nx", "-batch", "-ex", "run", "-ex", "bt",
                           "--args", self.program, "error")
        self.assertIn("received signal SIGTRAP", done.stdout)
        self.assertRegex(done.stdout, r"main .*program.c:\d+")


class Report(Case):
    def test_is_whole_however_the_program_ends(self):
        for ending, fatal in [("abort", signal.SIGABRT), ("crash", signal.SIGSEGV),
                              ("kill", signal.SIGKILL)]:
            with self.subTest(ending):
                done = self.mapsan("--json=r.json", self.program, "warning", "warning", ending)
                self.assertEqual(done.returncode, -fatal)
                self.assertEqual(self.report()["findings"][0]["count"], 2)
                self.assertEqual("map-extension" in self.rules(), ending == "abort")
                self.assertRegex(done.stderr, r"mapsan: \d errors?, 1 warning")

    def test_has_the_documented_keys(self):
        self.mapsan("--level=map", "--json=r.json", self.program, "error")
        report = self.report()
        self.assertEqual(report["schema"], 1)
        self.assertLessEqual({"constructs": 3, "api_calls": 0, "level": "map"}.items(),
                             report["summary"].items())
        self.assertEqual(report["summary"]["unchecked"], [])
        (finding,) = report["findings"]
        self.assertLessEqual({"rule": "map-extension", "severity": "error", "variable": "data[0:8]",
                              "device": 0, "count": 1}.items(), finding.items())
        self.assertIn("update to(data[0 : 8])", finding["location"]["source"])
        self.assertEqual(finding["related"][0]["role"], "mapped here")
        self.assertEqual(finding["stack"][0]["function"], "main")

    def test_merges_children_even_behind_closed_descriptors(self):
        script = "import subprocess, sys\nfor _ in range(3): subprocess.run(sys.argv[1:])"
        done = self.mapsan("--json=r.json", "python3", "-c", script, self.program, "error")
        self.assertEqual(done.returncode, 86)
        self.assertEqual([finding["count"] for finding in self.report()["findings"]], [3])

    def test_goes_to_the_log_file_with_its_path_expanded(self):
        log_file = "--log-file=a b:%q{RANK}.log"
        done = self.mapsan(log_file, "--trace", self.program, "error", RANK="4")
        self.assertEqual(done.stderr, "")
        log = (self.folder / "a b:4.log").read_text()
        self.assertIn("[map-extension]", log)
        self.assertIn("trace: enter data", log)

    def test_says_when_nothing_was_offloaded(self):
        done = self.mapsan("true")
        self.assertEqual(done.returncode, 0)
        self.assertIn("nothing was checked", done.stderr)


class Program(Case):
    def test_keeps_its_streams_and_arguments(self):
        done = self.mapsan(self.program, "--help", "--", "--json=x", "read", stdin="typed\n")
        self.assertEqual(done.stdout, "--help\n--\n--json=x\ntyped\n")

    def test_gets_the_launcher_s_signals_and_no_segment_is_left(self):
        before = set(os.listdir("/dev/shm"))
        with subprocess.Popen([MAPSAN, self.program, "wait"], stdout=subprocess.PIPE) as launcher:
            launcher.stdout.readline()
            launcher.terminate()
            self.assertEqual(launcher.wait(), 100 + signal.SIGTERM)
        left = set(os.listdir("/dev/shm")) - before
        # libomp leaves a file of its own when a program skips its exit handlers.
        self.assertEqual([name for name in left if "KMP" not in name], [])

    def test_reports_for_itself_once_the_launcher_is_killed(self):
        with subprocess.Popen([MAPSAN, self.program, "ready", "read", "error"], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE) as launcher:
            launcher.stdout.readline()
            launcher.kill()
            launcher.wait()
            self.assertIn("[map-extension]", launcher.communicate()[1])


class Mistakes(Case):
    def test_get_one_line_that_names_them(self):
        for arguments, named, status in [
            (["--levle=map", "true"], "--levle", 2),
            (["--level=deep", "true"], "deep", 2),
            (["--error-exitcode=300", "true"], "300", 2),
            (["--json=", "true"], "--json", 2),
            (["--json=missing/r.json", "echo", "ran"], "missing/r.json", 2),
            (["--log-file=%q{UNSET_NAME}", "true"], "UNSET_NAME", 2),
            (["--json", self.program, "argument"], "is a program", 2),
            (["--log-file", self.program, "argument"], "is a program", 2),
            (["./no-such-program"], "no-such-program", 127),
            (["explain", "no-such-rule"], "no-such-rule", 2),
            ([], "no program", 2),
        ]:
            with self.subTest(arguments):
                done = self.mapsan(*arguments)
                self.assertEqual((done.returncode, done.stdout), (status, ""))
                self.assertEqual(len(done.stderr.splitlines()), 1)
                self.assertIn(named, done.stderr)
