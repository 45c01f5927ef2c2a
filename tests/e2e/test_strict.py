"""--strict, in the launcher, in MAPSAN_OPTIONS and in mapsan report."""

import json
import os
from unittest import mock

from harness import LIBRARY, LIBRARY_PATHS_OF_GCC, SOURCE, Case, sarif_run


class Strict(Case):
    def outcome(self, *arguments, **variables):
        done = self.mapsan("--json=r.json", *arguments, **variables)
        return done.returncode, self.report()["summary"]["level"]

    def save_with(self, **summary):
        self.mapsan("--strict", "--json=r.json", self.program)
        report = self.report()
        report["summary"].update(summary)
        (self.folder / "r.json").write_text(json.dumps(report))

    def test_a_clean_run_passes_and_a_warning_fails(self):
        self.assertEqual(self.outcome("--strict", self.program), (0, "access"))
        done = self.mapsan("--strict", self.program, "warning")
        self.assertEqual(done.returncode, 86)
        self.assertIn("the check fails, since it has found warnings (--strict)", done.stderr)

    def test_later_options_override_its_parts(self):
        for flags, expected in (("--strict --level=map", (86, "map")),
                                ("--level=map --strict", (86, "access")),
                                ("--strict --fail-on=error", (0, "access")),
                                ("--fail-on=error --strict", (86, "access")),
                                ("--strict --strict=0", (0, "access"))):
            with self.subTest(flags):
                self.assertEqual(self.outcome(*flags.split(), self.program, "warning"), expected)
        self.assertEqual(self.outcome("--level=map", self.program, "warning",
                                      MAPSAN_OPTIONS="strict"), (86, "map"))

    def test_it_works_without_the_launcher(self):
        done = self.execute(self.program, "warning", LD_PRELOAD=LIBRARY, MAPSAN_OPTIONS="strict")
        self.assertEqual(done.returncode, 86)

    def test_a_run_without_offloading_fails(self):
        for done in (self.mapsan("--strict", "true"),
                     self.mapsan("--strict", self.program, OMP_TARGET_OFFLOAD="DISABLED")):
            self.assertEqual(done.returncode, 86)
            self.assertIn("since nothing was offloaded (--strict)", done.stderr)

    def test_a_missed_part_fails_in_every_format(self):
        done = self.mapsan("--strict", "--json=r.json", "--sarif=r.sarif", "--junit=r.xml", "sh",
                           "-c", f"{self.program}; OMP_TARGET_OFFLOAD=DISABLED {self.program}")
        self.assertEqual(done.returncode, 86)
        self.assertIn("this was not checked: constructs that ran on the host", done.stderr)
        (invocation,) = sarif_run(self, self.folder / "r.sarif")["invocations"]
        self.assertFalse(invocation["executionSuccessful"])
        self.assertIn('failures="1"', (self.folder / "r.xml").read_text())
        self.assertEqual(self.mapsan("report", "--strict", "r.json").returncode, 86)
        self.assertEqual(self.mapsan("report", "r.json").returncode, 0)

    def test_budgets_pass_but_what_an_earlier_release_missed_fails(self):
        for why, status in (("--exhaustive lifts that limit", 0),
                            ("their arguments have a layout that mapsan does not know", 86)):
            self.save_with(constructs_past_budget=1, unchecked=[{"what": "kernels", "why": why}])
            self.assertEqual(self.mapsan("report", "--strict", "r.json").returncode, status)

    def test_a_report_of_a_shallower_run_fails(self):
        self.mapsan("--level=data", "--json=r.json", self.program)
        done = self.mapsan("report", "--strict", "r.json")
        self.assertEqual(done.returncode, 86)
        self.assertIn("that run was at level data", done.stderr)
        self.assertEqual(self.mapsan("report", "--strict", "--level=data", "r.json").returncode, 0)

    @mock.patch.dict(os.environ, LIBRARY_PATHS_OF_GCC)
    def test_libgomp_without_a_device_passes(self):
        self.execute("gcc", "-g", "-fopenmp", "-foffload=disable", SOURCE / "tests/e2e/program.c",
                     "-o", "plain").check_returncode()
        self.assertEqual(self.outcome("--strict", "./plain")[0], 0)
        self.assertEqual(self.mapsan("report", "--strict", "r.json").returncode, 0)

    def test_arrays_in_doubt_end_the_summary_with_one_line(self):
        self.save_with(level="data", stale_arrays=2)
        lines = self.mapsan("report", "r.json").stderr.splitlines()
        self.assertEqual([line for line in lines if "--level=access" in line], lines[-1:])
        self.assertIn("2 arrays", lines[-1])
        self.assertNotIn("--level=access", self.mapsan(self.program).stderr)
