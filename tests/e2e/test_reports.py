"""How the text and the page present findings and transfers, and what a baseline survives."""

import json
import re

from harness import Case, compile_offload, in_browser

FIELDS = ["density", "energy", "pressure", "viscosity", "velocity", "volume"]


def updates(names):
    """A program that updates arrays that are not mapped, in one continued directive."""
    return (f"double {', '.join(name + '[8]' for name in FIELDS)};\nint main(void) {{\n"
            "#pragma omp target update "
            + " \\\n  ".join(f"from({name})" for name in names) + "\n}\n")


LOOP = """#include <stdlib.h>
int main(void) {
  double *u = calloc(1000, sizeof *u), *work = calloc(1000, sizeof *u);
  for (int step = 0; step < 10; step++) {
#pragma omp target map(tofrom: u[0:1000]) map(to: work[0:1000])
    for (int k = 0; k < 1000; k++) u[k] += 1 + work[k]++;
  }
  return ((volatile double*)work)[500] != 0;
}
"""

LIBRARY = """template <typename Value, typename Policy> void launch(Value* values) {
#pragma omp target update from(values[0:8])
}
"""


class Reports(Case):
    def build(self, text, *flags, name="app.c"):
        (self.folder / name).write_text(text)
        compile_offload(self.folder / name, self.folder / "app", *flags)

    def test_one_directive_is_one_block_of_text_and_a_finding_for_each_variable(self):
        self.build(updates(FIELDS))
        text = self.mapsan("--json=r.json", "./app").stderr
        self.assertEqual(text.count("[not-present]"), 1, text)
        self.assertIn("5 more findings of this kind here: " + ", ".join(FIELDS[1:]), text)
        self.assertIn("only sometimes", text)
        self.assertEqual([each["variable"] for each in self.report()["findings"]], FIELDS)

    def test_the_item_is_marked_on_its_own_line_and_paths_are_short(self):
        self.build(updates(FIELDS))
        (self.folder / "s.supp").write_text("*:density\n*:energy\n")
        text = self.mapsan("--suppressions=s.supp", f"--source-root={self.folder}", "./app").stderr
        self.assertRegex(text, r"^app\.c:3:1: warning: pressure")
        self.assertIn("    5 |   from(pressure) \\\n      |        ^~~~~~~~\n", text)

    def test_a_baseline_survives_changes_of_the_other_items(self):
        self.build(updates(FIELDS[:4]))
        self.mapsan("--json=base.json", "./app")
        self.build(updates([FIELDS[5], FIELDS[2], FIELDS[1], FIELDS[0]]))
        self.mapsan("--baseline=base.json", "--json=r.json", "./app")
        self.assertEqual([each["variable"] for each in self.report()["findings"]], [FIELDS[5]])

    def test_a_finding_in_a_library_shows_the_call_and_short_names(self):
        for folder in ("library", "project"):
            (self.folder / folder).mkdir()
        (self.folder / "library/launch.h").write_text(LIBRARY)
        self.build('#include "launch.h"\nstruct Fast;\nstatic double a[8];\n'
                   'void step() { launch<double, Fast>(a); }\n'
                   "int main() { step(); }\n", f"-I{self.folder}/library", name="project/app.cpp")
        text = self.mapsan("--source-root=project", "./app").stderr
        self.assertRegex(text, r"\napp\.cpp:4:\d+: note: the program calls that library here\n")
        self.assertIn("#0 step at app.cpp:4", text)

    def test_notes_are_brief_full_or_absent(self):
        self.build(LOOP)
        lines = {mode: self.mapsan("--level=data", f"--notes={mode}", "./app").stderr
                 for mode in ("brief", "full", "none")}
        self.assertEqual(self.mapsan("--level=data", "./app").stderr, lines["brief"])
        self.assertEqual([text.count("[lost-device-write]") for text in lines.values()], [1, 1, 0])
        self.assertEqual(["fix:" in text for text in lines.values()], [False, True, False])
        self.assertIn("1 note", lines["none"])

    def test_transfers_add_up_over_ranks(self):
        self.build(LOOP)
        for rank in (0, 1):
            self.mapsan("--level=data", "--transfers", f"--json={rank}.json", "./app",
                        PMI_RANK=rank)
        text = self.mapsan("report", "--json=r.json", "0.json", "1.json").stderr
        rows = {(each["variable"], each["direction"]): each for each in self.report()["transfers"]}
        self.assertEqual({key: (row["count"], row["bytes"], row["needless_bytes"])
                          for key, row in rows.items()},
                         {("u[0:1000]", "to"): (20, 160000, 144000),
                          ("u[0:1000]", "from"): (20, 160000, 0),
                          ("work[0:1000]", "to"): (20, 160000, 0)})
        self.assertTrue(all(row["seconds"] > 0 and row["location"]["line"] == 5
                            for row in rows.values()))
        self.assertEqual(self.rules().count("needless-copy"), 1)
        self.assertIn("that saves 144000 bytes", text)
        self.assertIn("The times are not a GPU's", text)
        self.assertNotIn("transfers", json.loads(self.mapsan("--json=/dev/stdout", "./app").stdout))

    def test_the_trace_folds_repeats_and_can_show_copies_only(self):
        self.build(LOOP)
        text = self.mapsan("--trace-copies", "./app", PMI_RANK=3).stderr
        traced = [line for line in text.splitlines() if line.startswith("[rank 3] ")]
        self.assertEqual(len(traced), 6, text)
        self.assertIn("18 more steps as above", traced[-1])
        self.assertIn("removed", self.mapsan("--trace", "./app").stderr)
        traced = self.mapsan("--trace-copies", "--exhaustive", "./app").stderr
        self.assertEqual(traced.count("end of kernel"), 10)

    def test_the_page_has_a_chart_a_filter_and_the_stale_read_and_fits_a_narrow_window(self):
        self.build(LOOP)
        self.mapsan("--level=access", "--transfers", "--html=r.html", "./app")
        page = (self.folder / "r.html").read_text()
        self.assertRegex(page, r"read by the host.*the host reads work\[500\]")
        self.assertIn("copied to the device, 8.0 kB", page)
        (self.folder / "typed.html").write_text(page.replace("</body>", """<script>
            document.body.style.width = "320px";
            const rows = [...document.querySelectorAll(".copy")];
            const bars = rows.map(
                (row) => [...row.querySelectorAll("i")].map((i) => i.offsetWidth));
            const field = document.getElementById("filter");
            field.value = "WORK"; field.dispatchEvent(new Event("input"));
            document.title = JSON.stringify({
                bars, shown: rows.filter((row) => row.offsetHeight).length,
                overflow: document.body.scrollWidth - document.body.clientWidth});
            </script></body>"""))
        seen = json.loads(re.search("<title>(.*)</title>", in_browser(self, "typed.html"))[1])
        self.assertEqual((len(seen["bars"]), seen["shown"]), (3, 1))
        self.assertEqual(seen["overflow"], 0)
        needed, needless = seen["bars"][0]
        self.assertAlmostEqual(needless / (needed + needless), 0.9, delta=0.02)
