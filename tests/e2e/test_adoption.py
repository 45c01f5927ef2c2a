"""The steps of docs/ci.md, on examples/ocean with Open MPI."""

import os
import shutil
from unittest import mock

from harness import (BUILD, LIBRARY_PATHS_OF_GCC, MAPSAN, MPI, SOURCE, Case, sarif_run,
                     needs, with_debians_compilers)

MISTAKE = """  if (rank % 2 == 1) {
#pragma omp target update from(total)
  }
  MPI_Allreduce"""


@with_debians_compilers
class Adoption(Case):
    def run_ok(self, *command):
        done = self.execute(*command, **MPI)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done

    def check_out(self, name):
        shutil.copytree(SOURCE / "examples/ocean", self.folder / name)
        self.run_ok("git", "init", "-q", name)

    def build(self, name, compiler="clang"):
        self.run_ok("cmake", "-S", name, "-B", f"{name}/build", f"-DCMAKE_C_COMPILER={compiler}",
                    f"-DCMAKE_PREFIX_PATH={self.folder}/prefix")
        self.run_ok("cmake", "--build", f"{name}/build")

    def saved(self, name):
        return sorted((self.folder / name / "build/mapsan").iterdir())

    def setUp(self):
        super().setUp()
        self.run_ok("cmake", "--install", BUILD, "--prefix", "prefix")
        self.check_out("main")

    def test_fifty_old_findings_pass_and_a_new_one_fails(self):
        self.build("main")
        self.assertNotEqual(self.execute("ctest", "--test-dir", "main/build", **MPI).returncode, 0)
        self.run_ok(MAPSAN, "report", "--json=main/mapsan-baseline.json", *self.saved("main"))
        self.assertEqual(self.rules("main/mapsan-baseline.json"), 50 * ["not-present"])
        self.build("main")
        self.run_ok("ctest", "--test-dir", "main/build")

        # A pull request, in another folder: lines move, and odd ranks make a new mistake.
        self.check_out("pull request")
        branch = self.folder / "pull request"
        shutil.copy(self.folder / "main/mapsan-baseline.json", branch)
        (branch / "tracers.c").write_text("\n\n\n" + (branch / "tracers.c").read_text())
        source = (branch / "ocean.c").read_text().replace("  MPI_Allreduce", MISTAKE)
        (branch / "ocean.c").write_text(source)
        self.build("pull request")
        done = self.execute("ctest", "--test-dir", "pull request/build", **MPI)
        self.assertIn("1 tests failed out of 2", done.stdout)
        done = self.run_ok(MAPSAN, "report", "--sarif=r.sarif", *self.saved("pull request"))
        self.assertIn("occurred 2 times, on ranks 1, 3", done.stderr)
        self.assertIn("50 findings known from the baseline", done.stderr)
        (result,) = sarif_run(self, self.folder / "r.sarif")["results"]
        place = result["locations"][0]["physicalLocation"]
        self.assertEqual(place["artifactLocation"]["uri"], "ocean.c")
        self.assertIn("update from(total)", source.splitlines()[place["region"]["startLine"] - 1])

    @mock.patch.dict(os.environ, LIBRARY_PATHS_OF_GCC)
    def test_many_processes_give_one_report(self):
        self.build("main", "gcc")
        program = "main/build/ocean"
        self.run_ok(MAPSAN, "--json=one.json", "mpirun", "-n", "4", program)
        self.run_ok("mpirun", "-n", "4", MAPSAN, "--json=r.%q{OMPI_COMM_WORLD_RANK}.json", program)
        self.run_ok(MAPSAN, "report", *self.folder.glob("r.*.json"), "--json=each.json")
        for name in ("one.json", "each.json"):
            findings = self.report(name)["findings"]
            self.assertEqual([(each["ranks"], each["count"]) for each in findings],
                             50 * [([0, 1, 2, 3], 4)])

        # These tests have launchers of their own, which pass on what they find.
        self.execute(MAPSAN, "--json=all.json", "ctest", "--test-dir", "main/build", **MPI)
        self.assertEqual([each["count"] for each in self.report("all.json")["findings"]], 50 * [5])


class Memcheck(Case):
    def test_ctest_counts_errors_and_warnings(self):
        (self.folder / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\ninclude(CTest)\n"
            f"add_test(NAME two COMMAND {self.program} error warning error)\n"
            f"add_test(NAME none COMMAND {self.program})\n")
        self.execute("cmake", "-S", ".", "-B", "build", "-DMEMORYCHECK_TYPE=CudaSanitizer",
                     f"-DMEMORYCHECK_COMMAND={MAPSAN}").check_returncode()
        done = self.execute("ctest", "--test-dir", "build", "-T", "memcheck")
        self.assertRegex(done.stdout, r"MemCheck: #1: two \.* +Defects: 2\n")
        self.assertRegex(done.stdout, r"Map-extension - 1\nNot-present - 1\n")
        self.assertNotRegex(done.stdout, "none .*Defects")


class Package(Case):
    def test_checked_tests_keep_their_reports_apart_and_count_once(self):
        (self.folder / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\ninclude(CTest)\n"
            "find_package(mapsan REQUIRED)\n"
            f"mapsan_add_test(NAME a/b COMMAND {self.program} warning)\n"
            f"mapsan_add_test(NAME a:b COMMAND {self.program})\n")
        self.execute("cmake", "-S", ".", "-B", "build", f"-DCMAKE_PREFIX_PATH={BUILD}",
                     "-DMEMORYCHECK_TYPE=CudaSanitizer",
                     f"-DMEMORYCHECK_COMMAND={MAPSAN}").check_returncode()
        done = self.execute("ctest", "--test-dir", "build", "-T", "memcheck")
        self.assertIn("Not-present - 1\n", done.stdout)
        self.assertEqual(len(list((self.folder / "build/mapsan").iterdir())), 2)


class Shell(Case):
    @needs("man")
    def test_manual_page_renders_without_warnings(self):
        done = self.execute("man", "--warnings", "-l", BUILD / "cli/mapsan.1", LC_ALL="C")
        self.assertEqual(done.stderr, "")
        self.assertRegex(done.stdout, "(?s)--baseline=PATH.*map-extension.*EXIT STATUS")

    def test_completion(self):
        for words, expected in (("--sa", "--sarif="), ("--level = a", "auto access"),
                                ("explain stale-h", "stale-host-read"), ("expla", "explain")):
            done = self.execute(
                "/bin/bash", "-c", f"source {BUILD}/cli/mapsan.bash;"
                f"COMP_WORDS=(mapsan {words});"
                "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _mapsan; echo ${COMPREPLY[@]}",
                PATH=os.devnull)
            self.assertEqual(done.stdout, expected + "\n")
