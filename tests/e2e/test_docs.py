"""The manual agrees with the tables that declare the options, the rules and the caps."""

import re
import subprocess
import unittest

from harness import MAPSAN, SOURCE


def output(*arguments):
    return subprocess.run([MAPSAN, *arguments], check=True, capture_output=True, text=True).stdout


class Manual(unittest.TestCase):
    def test_rules_page_is_current(self):
        self.assertEqual((SOURCE / "docs/rules.md").read_text(), output("explain", "--markdown"))

    def test_caps_page_is_current(self):
        self.assertEqual((SOURCE / "docs/caps.md").read_text(), output("explain", "--caps"))

    def test_each_cap_is_used(self):
        code = "".join(path.read_text() for folder in SOURCE.glob("*/CMakeLists.txt")
                       for path in folder.parent.rglob("*") if path.suffix in (".h", ".cpp"))
        names = re.findall(r"^MAPSAN_CAP\((\w+)", (SOURCE / "shadow/caps.inc").read_text(), re.M)
        self.assertIn("kWatchpoints", names)
        self.assertEqual(set(names) - set(re.findall(r"caps::(\w+)", code)), set())

    def test_usage_page_has_the_help(self):
        self.assertIn(output("--help"), (SOURCE / "docs/usage.md").read_text())

    def test_version(self):
        self.assertRegex(output("--version"), r"^mapsan \d+\.\d+\.\d+\n$")

    def test_each_rule_is_explained_and_has_a_test(self):
        tests = "".join(path.read_text()
                        for folder in ("rules", "waits", "advice", "exact", "existing")
                        for path in (SOURCE / "tests/lit" / folder).iterdir())
        rules = re.findall(r"^\S+", output("explain"), re.MULTILINE)
        self.assertIn("map-extension", rules)
        for rule in rules:
            with self.subTest(rule):
                self.assertRegex(output("explain", rule), r"(?s)Wrong:.+Right:")
                self.assertTrue(f"[{rule}]" in tests)

    def test_each_rule_that_applies_to_openacc_has_a_test(self):
        tests = "".join(path.read_text() for pattern in ("openacc/*", "exact/*openacc*")
                        for path in (SOURCE / "tests/lit").glob(pattern))
        for rule in re.findall(r"^\S+", output("explain"), re.MULTILINE):
            with self.subTest(rule):
                applies = "In OpenACC: this rule does not apply" not in output("explain", rule)
                self.assertEqual(f"[{rule}]" in tests, applies)
