"""SARIF, JUnit XML and the HTML page, which is read by a real browser."""

import html.parser
import json
import re
from xml.etree import ElementTree

from harness import SOURCE, Case, compile_offload, in_browser, sarif_run

HOSTILE = "a\"'<script>alert(1)</script>]]>&\x1b[2J\n\udcff\uffff"


class Tags(html.parser.HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names.append(tag)


class Formats(Case):
    def test_sarif_has_related_places_help_and_fingerprints_that_outlive_a_rebuild(self):
        prints = []
        for padding in ("", "\n\n"):
            (self.folder / "src").mkdir(exist_ok=True)
            source = self.folder / "src/heat flow.c"
            source.write_text(padding + (SOURCE / "examples/heat.c").read_text())
            compile_offload(source, self.folder / "heat", "-O2" if padding else "-O0")
            self.mapsan("--sarif=r.sarif", "./heat")
            run = sarif_run(self, self.folder / "r.sarif")
            (result,) = run["results"]
            prints.append(result["partialFingerprints"])
        self.assertEqual(prints[0], prints[1])
        related = result["relatedLocations"][0]["physicalLocation"]
        self.assertEqual(related["artifactLocation"]["uri"], "src/heat%20flow.c")
        rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
        self.assertEqual(rule["id"], "map-extension")
        self.assertIn("Right:", rule["help"]["text"])

    def test_junit_fails_errors_and_whatever_else_the_gate_fails(self):
        for options, failures in (((), 1), (("--fail-on=warning",), 2), (("--fail-on=never",), 1)):
            self.mapsan("--junit=r.xml", *options, self.program, "error", "warning")
            suite = ElementTree.parse(self.folder / "r.xml").find("testsuite")
            self.assertEqual((suite.get("tests"), suite.get("failures")), ("3", str(failures)))
            self.assertEqual(len(suite.findall("testcase/failure")), failures)

    def test_hostile_names_stay_text(self):
        source = self.folder / (HOSTILE.replace("/", "") + ".c")
        comment = b" // " + HOSTILE.replace("\n", "").encode(errors="surrogateescape")
        source.write_bytes((SOURCE / "examples/heat.c").read_bytes().replace(
            b"next[1 : n])", b"next[1 : n])" + comment))
        compile_offload(source, self.folder / "heat", "-w")
        done = self.mapsan("--json=r.json", "--sarif=r.sarif", "--junit=r.xml", "--html=r.html",
                           "--gen-suppressions=r.supp", "--log-file=r.log", "./heat")
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("<script>", self.report()["findings"][0]["location"]["source"])
        self.assertEqual(len(sarif_run(self, self.folder / "r.sarif")["results"]), 1)
        self.assertIn("<script>", ElementTree.parse(self.folder / "r.xml").findtext(".//failure"))
        self.assertEqual(Tags(in_browser(self, "r.html")).names.count("script"), 1)
        for name in ("r.log", "r.supp", "r.html"):
            self.assertNotIn("\x1b", (self.folder / name).read_text(encoding="utf-8"))
        self.assertEqual(self.mapsan("report", "--suppressions=r.supp", "r.json").returncode, 0)

    def test_the_page_says_why_an_array_was_not_copied_back_after_a_million_kernels(self):
        compile_offload(SOURCE / "examples/relax.c", self.folder / "relax", "-O2")
        self.mapsan("--level=data", "--timeline", "--json=r.json", "./relax")
        self.mapsan("report", "--html=r.html", "r.json")
        page = (self.folder / "r.html").read_text()
        self.assertLess(len(page), 50_000)
        self.assertNotRegex(page, r"\b(src|href)=|url\(")
        # As a reader would type into the filter.
        (self.folder / "typed.html").write_text(page.replace("</body>", """<script>
            const field = document.getElementById("filter");
            field.value = "LEVEL"; field.dispatchEvent(new Event("input"));</script></body>"""))
        tracks = re.findall(r'<details class="timeline([^>]*)><summary><b>(\w+)</b>([^<]*)',
                            in_browser(self, "typed.html"))
        self.assertEqual([(name, "hidden" in rest) for rest, name, _ in tracks],
                         [("level", False), ("source", True)])
        self.assertEqual(tracks[0][2].strip(), "unmapped at relax.c:13 without a copy back; at "
                         "relax.c:7 it was not copied back: it is still referenced")
        steps = json.loads((self.folder / "r.json").read_text())["timeline"]
        self.assertEqual(sum(each["count"] for each in steps
                             if each["variable"] == "level" and each["copy"] == "skipped"), 10**6)
