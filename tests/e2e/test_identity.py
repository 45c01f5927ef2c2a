"""What baselines, suppressions and comments hide, and what they must not."""

import json
import subprocess

from harness import LIBRARY_PATHS_OF_GCC, MAPSAN, SOURCE, Case, compile_offload, sarif_run

SAVED = SOURCE / "tests/e2e/saved/containers"
STRUCTS = SOURCE / "tests/e2e/saved/structs"
NAMES = SOURCE / "tests/e2e/saved/fortran"
HEAD = "#include <stdio.h>\n#include <stdlib.h>\n"
TWO_KERNELS = HEAD + """int main(int argc, char **argv) {
  double *u = calloc(100, 8), sum = 0;
#pragma omp target data map(alloc : u[0:100])
  for (int each = 1; each < argc; each++) {
    if (argv[each][0] == 'a') {
#pragma omp target map(tofrom : sum)
      sum += 2 * u[5];
    } else {
#pragma omp target map(tofrom : sum)
      sum += 2 * u[5];
    }
  }
}
"""
THREADS = HEAD + """int main(int argc, char **argv) {
  int n = 4000, end = atoi(argv[1]);
  double *v = calloc(n, 8), *w = calloc(n, 8);
#pragma omp target data map(tofrom : v[0:n]) map(alloc : w[0:n])
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) {
    if (i < end) v[i] += 2 * w[i];
    else v[i] -= w[i] + 3;
  }
}
"""
STALE = HEAD + """int main(void) {
  double *%(name)s = calloc(1000, 8);
#pragma omp target map(to : %(name)s[0:1000])
  for (int i = 0; i < 1000; i++) %(name)s[i] = 1.1;
%(before)s
  printf("%%g %(inside)s", %(name)s[3]); %(after)s
}
"""
FORTRAN = """program p
  real, allocatable :: u(:)
  allocate(u(1000))
  u = 0
  !$omp target map(to: u)
  u = 1.1
  !$omp end target
%s
  if (u(3) > 1) print *, 'new!' %s
end
"""


class Identity(Case):
    def build(self, text, *flags, name="p.c"):
        (self.folder / name).write_bytes(text.encode())
        compile_offload(self.folder / name, self.folder / "p", *flags)

    def record(self, *command):
        done = self.mapsan("--strict", "--json=b.json", "--gen-suppressions=s", *command)
        self.assertEqual(done.returncode, 86, done.stderr)

    def assert_gate(self, status, *command, **variables):
        for option in ("--baseline=b.json", "--suppressions=s"):
            done = self.mapsan("--strict", "--json=r.json", option, *command, **variables)
            self.assertEqual(done.returncode, status, option + done.stderr)

    def build_containers(self):
        source = self.folder / "containers.cpp"
        source.write_text((SAVED / "containers.cpp").read_text())
        compile_offload(source, self.folder / "p", "-lstdc++")

    def test_hiding_one_container_does_not_hide_another(self):
        self.build_containers()
        self.record("./p")
        self.assert_gate(0, "./p")
        self.assert_gate(86, "./p", "both")
        self.assertIn("energy", [each["variable"] for each in self.report()["findings"]])

    def test_files_of_the_release_still_hide_the_allocators_variable(self):
        self.build_containers()
        for option in (f"--baseline={SAVED}/baseline.json", f"--suppressions={SAVED}/suppressions"):
            done = self.mapsan("--strict", option, "./p", "both")
            self.assertEqual(done.returncode, 0, done.stderr)

    def test_files_of_the_release_still_hide_a_member_by_its_struct(self):
        self.build((STRUCTS / "structs.c").read_text(), name="structs.c")
        self.record("./p")
        findings = self.report("b.json")["findings"]
        errors = [each["variable"] for each in findings if each["severity"] == "error"]
        self.assertCountEqual(errors, ["one.samples", "pair.left.samples"])
        for option in (f"--baseline={STRUCTS}/baseline.json",
                       f"--suppressions={STRUCTS}/suppressions"):
            done = self.mapsan("--strict", option, "./p")
            self.assertEqual(done.returncode, 0, done.stderr)

    def build_names(self, text):
        (self.folder / "names.f90").write_text(text)
        built = self.execute("gfortran", "-g", "-O1", "-fopenacc", "-foffload=disable",
                             "names.f90", "-o", "p", **LIBRARY_PATHS_OF_GCC)
        self.assertEqual(built.returncode, 0, built.stderr)

    def assert_warns_of(self, variables, *command):
        self.mapsan("--strict", "--json=r.json", *command, **LIBRARY_PATHS_OF_GCC)
        self.assertCountEqual([each["variable"] for each in self.report()["findings"]
                               if each["severity"] != "note"], variables)

    def test_files_of_the_release_still_hide_fortran_arrays_that_have_better_names(self):
        self.build_names((NAMES / "names.f90").read_text())
        everything = ["a9", "self%u", "owner%v", "whole"]
        self.assert_warns_of(everything, "./p")
        baseline = f"--baseline={NAMES}/baseline.json"
        suppressions = f"--suppressions={NAMES}/suppressions"
        self.assert_warns_of([], baseline, "./p")
        self.assert_warns_of(["a10", "whole%u"], baseline, "./p", "more")
        self.assert_warns_of([], suppressions, "./p")
        # The release hid an array without a name by its function, and a10 is read there too.
        self.assert_warns_of(["whole%u"], suppressions, "./p", "more")
        (self.folder / "s").write_text("*:%_data\n*:*%_data*\n")
        self.assert_warns_of(everything, "--suppressions=s", "./p")

    def test_an_entry_without_a_name_hides_nothing_at_another_directive(self):
        text = (NAMES / "names.f90").read_text()
        self.build_names(text.replace("data copyin(a1, a2,", "data copyin(a2, a1,"))
        self.assert_warns_of(["a9"], f"--baseline={NAMES}/baseline.json", "./p")

    def test_equal_directives_are_told_apart_and_may_move(self):
        self.build(TWO_KERNELS)
        self.record("./p", "a")
        self.build("\n\n" + TWO_KERNELS, "-O1")
        self.assert_gate(0, "./p", "a")
        self.assert_gate(86, "./p", "b")
        self.assert_gate(86, "./p", "b", "a")
        (new,) = [each for each in self.report()["findings"] if each["severity"] != "note"]
        self.assertEqual(new["location"]["line"], 14)

    def test_a_new_comment_does_not_make_a_finding_new(self):
        self.commented()
        self.record("./p")
        self.commented(after="// the reference")
        self.assert_gate(0, "./p")

    def test_any_line_of_a_kernel_stands_for_its_mistake(self):
        self.build(THREADS)
        self.record("./p", "0")
        prints = {each["fingerprint"] for each in self.report("b.json")["findings"]}
        for threads, end in ((1, "4000"), (2, "2000"), (8, "2000")):
            self.assert_gate(0, "./p", end, OMP_NUM_THREADS=threads)
            self.assertLessEqual({each["fingerprint"] for each in self.report()["suppressed"]},
                                 prints)

    def test_suppressions_are_made_for_names_that_are_not_ascii(self):
        words = {"before": "", "inside": "", "after": ""}
        self.build(STALE % {"name": "温度", **words}, name="größe.c")
        self.record("./p")
        self.assertIn("温度", (self.folder / "s").read_text().splitlines()[1])
        self.assert_gate(0, "./p")
        self.build(STALE % {"name": "密度", **words}, name="größe.c")
        self.assert_gate(86, "./p")

    def test_a_read_inside_a_library_is_placed_at_the_programs_call(self):
        (self.folder / "l.c").write_text("double twice(double *p) { return 2 * p[3]; }\n")
        text = STALE % {"name": "u", "before": "double twice(double *);", "inside": "", "after": ""}
        for flags in ((), ("-g",)):
            subprocess.run(["clang", "-shared", "-fPIC", *flags, "l.c", "-o", "libl.so"],
                           cwd=self.folder, check=True)
            self.build(text.replace("u[3]", "twice(u)"), self.folder / "libl.so")
            self.record("./p")
            (found,) = [each for each in self.report("b.json")["findings"]
                        if each["rule"] == "stale-host-read"]
            self.assertEqual(found["location"]["function"], "main")
            self.assertEqual(found["stack"][0]["function"], "twice")

    def commented(self, before="", inside="", after="", ending="\n"):
        text = STALE % {"name": "u", "before": before, "inside": inside, "after": after}
        self.build(text.replace("\n", ending))
        return self.mapsan("--strict", "--json=r.json", "./p")

    def test_a_comment_hides_its_rule_on_its_line_or_the_next(self):
        for words in ({"after": "// mapsan-ignore: stale-host-read"},
                      {"after": "/* MAPSAN-IGNORE : leak,Stale_Host_Read*/", "ending": " \r\n"},
                      {"before": "/* It is the reference.\n   mapsan-ignore: stale-host-read */"},
                      {"before": "\t//mapsan-ignore:stale-host-read, since it is the reference"}):
            done = self.commented(**words)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertIn("1 finding suppressed, 1 of them by a mapsan-ignore comment", done.stderr)
            self.assertNotIn("unknown", done.stderr)
        self.assertEqual(self.mapsan("report", "--strict", "r.json").returncode, 0)

    def test_a_comment_hides_nothing_else(self):
        for words in ({"after": "// mapsan-ignore: leak"},
                      {"after": "// do not mapsan-ignore stale-host-read here"},
                      {"inside": "// mapsan-ignore: stale-host-read"},
                      {"before": "puts(\"\"); // mapsan-ignore: stale-host-read"}):
            self.assertEqual(self.commented(**words).returncode, 86, words)
        done = self.commented(after="// mapsan-ignore: stale-read")
        self.assertEqual(done.returncode, 86)
        self.assertIn("p.c:8: the mapsan-ignore comment for this line names the unknown rule "
                      "'stale-read'", done.stderr)

    def test_a_comment_in_fortran(self):
        comment = "! mapsan-ignore: stale-host-read"
        for lines, status in ((("", ""), 86), ((comment, ""), 0), (("", comment), 0)):
            (self.folder / "p.f90").write_text(FORTRAN % lines)
            built = self.execute("gfortran", "-g", "-fopenmp", "-foffload=disable", "p.f90", "-o",
                                 "p", **LIBRARY_PATHS_OF_GCC)
            self.assertEqual(built.returncode, 0, built.stderr)
            done = self.mapsan("--fail-on=warning", "./p", **LIBRARY_PATHS_OF_GCC)
            self.assertEqual(done.returncode, status, done.stderr)

    def test_notes_about_scratch_arrays_and_leaks_take_a_line_each(self):
        part = """{ double *%s = calloc(100, 8), *kept = calloc(100, 8);
#pragma omp target enter data map(to : kept[0:100])
#pragma omp target map(alloc : %s[0:100])
%s[0] = 1.1; }\n"""
        parts = "".join(part % ((name,) * 3) for name in "abc")
        self.build(HEAD + "int main(void) {\n" + parts + "}\n")
        brief = self.mapsan("./p").stderr
        self.assertEqual(brief.count(": note: "), 2, brief)
        self.assertIn("as is right for scratch arrays: a, b, c; --notes=full lists them", brief)
        self.assertEqual(self.mapsan("--notes=full", "./p").stderr.count("[leak]"), 3)

    def test_a_sarif_file_with_findings_is_of_a_successful_run(self):
        self.mapsan("--sarif=r.sarif", "--strict", "--require-exact", self.program, "error")
        run = sarif_run(self, self.folder / "r.sarif")
        (invocation,) = run["invocations"]
        self.assertTrue(invocation["executionSuccessful"])
        levels = {each["level"] for each in invocation["toolExecutionNotifications"]}
        self.assertEqual(levels - {"note"}, {"warning"})
        self.assertLessEqual(max(len(rule["fullDescription"]["text"])
                                 for rule in run["tool"]["driver"]["rules"]), 1024)

    def test_a_long_report_is_read_in_four_times_its_size(self):
        self.mapsan("--json=r.json", self.program, "error")
        report = self.report()
        one = json.dumps(report.pop("findings")[0], separators=(",", ":"))
        count = 40_000_000 // len(one)
        findings = ",".join(one.replace('"line":', f'"line":{index + 1}') for index in range(count))
        head = json.dumps(report)[:-1]
        for text, status in ((f'{head},"findings":[{findings}]}}', 86),
                             (f'{head},"findings":[],"later":[{"[]," * 13_000_000}0]}}', 0),
                             (f'{head},"findings":[{{"stack":[{"{}," * 13_000_000}{{}}]}}]}}', 2)):
            (self.folder / "long.json").write_text(text)
            done = self.execute("python3", "-c", PEAK, MAPSAN, "report", "--log-file=/dev/null",
                                "--sarif=long.sarif", "long.json")
            ended, kibibytes = map(int, done.stdout.split())
            self.assertEqual(ended, status, done.stderr)
            self.assertLess(kibibytes * 1024, (4 if status != 2 else 6) * len(text))


PEAK = """import resource, subprocess, sys
print(subprocess.call(sys.argv[1:]), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""
