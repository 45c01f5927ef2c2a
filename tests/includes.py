"""A folder can include only the folders that it may use.

Usage: includes.py BUILD_DIR. The compiler is run as the build runs it on each of mapsan's sources.
"""

import json
import pathlib
import re
import shlex
import subprocess
import sys
import unittest

SOURCE = pathlib.Path(__file__).resolve().parent.parent
# As in docs/architecture.md. A folder may also use whatever these may.
USES = {
    "compiler": [],
    "shadow": [],
    "checks": ["shadow"],
    "options": ["checks"],
    "process": ["checks"],
    "reporters": ["options", "process"],
    "observe": ["compiler", "process"],
    "plugins": ["observe", "options"],
    "engine": ["plugins", "reporters"],
    "interpose": ["engine"],
    "cli": ["reporters"],
}


def allowed(folder):
    return {folder}.union(*map(allowed, USES[folder]))


def commands(folder):
    """The distinct compilers and include paths of the folder's sources."""
    found = set()
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        if pathlib.Path(entry["command"].split(" -o ")[1]).parts[0] == folder:
            flags = re.findall(r" (-I\S+|-isystem \S+|-iquote ?\S+|-std=\S+)", entry["command"])
            found.add((shlex.split(entry["command"])[0], *shlex.split(" ".join(flags))))
    return sorted(found)


def compiler(command, mode, text):
    # The current folder is searched for the includes of standard input.
    return subprocess.run([*command, mode, "-x", "c++", "-"], input=text, cwd=BUILD / "tests/bin",
                          capture_output=True, text=True)


class Includes(unittest.TestCase):
    def test_only_the_right_include_builds(self):
        for folder, right, wrong in (("shadow", "shadow/doubt.h", "checks/rules.h"),
                                     ("reporters", "checks/rules.h", "cli/explain.h")):
            with self.subTest(folder):
                command = commands(folder)[0]
                built = compiler(command, "-fsyntax-only", f'#include "{right}"')
                self.assertEqual(built.returncode, 0, built.stderr)
                self.assertTrue((SOURCE / wrong).exists())
                refused = compiler(command, "-fsyntax-only", f'#include "{wrong}"')
                self.assertNotEqual(refused.returncode, 0)
                self.assertIn(wrong, refused.stderr)

    def test_each_folder_sees_what_it_may_use_and_no_more(self):
        probe = "".join(f'#if __has_include("{each}/CMakeLists.txt")\n{each}\n#endif\n'
                        for each in [*USES, "tests"])
        for folder in USES:
            with self.subTest(folder):
                seen = set()
                for command in commands(folder):
                    seen.update(compiler((*command, "-P"), "-E", probe).stdout.split())
                self.assertEqual(seen, allowed(folder))

    def test_only_the_factory_of_the_virtual_device_is_used_from_outside(self):
        for folder in USES:
            for path in (SOURCE / folder).rglob("*"):
                if path.suffix in (".h", ".cpp") and path.parent != SOURCE / "plugins/virtual":
                    self.assertNotRegex(path.read_text(),
                                        r'#include "plugins/virtual/(?!factory)', path)

    def test_no_relative_path_gets_around_that(self):
        for folder in USES:
            for path in (SOURCE / folder).rglob("*"):
                if path.suffix in (".h", ".cpp", ".inc"):
                    self.assertNotRegex(path.read_text(), r'#\s*include\s*["<][^">]*\.\./', path)


if __name__ == "__main__":
    BUILD = pathlib.Path(sys.argv.pop(1)).resolve()
    unittest.main()
