"""scripts/install-deps.sh on other distributions.

A double stands in for apt. So this tests which packages the script asks for, not that they work.
"""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import SOURCE

# Any package exists, unless its name is in $ABSENT, or ends in t64 and is not in $T64.
DOUBLE = r"""#!/bin/bash
exists() { [[ " $ABSENT " != *" $1 "* && ($1 != *t64 || " $T64 " == *" $1 "*) ]]; }
case ${0##*/}:$1 in
  apt-cache:policy)
    version=1.0
    [[ $2 == libboost-dev ]] && version=$BOOST
    [[ $2 == libboost1.81-dev ]] && version=1.81.0
    exists "$2" || version='(none)'
    echo "  Candidate: $version" ;;
  apt-cache:search) printf 'clang-%s - compiler\n' $CLANGS ;;
  apt-cache:depends) echo '  Depends: gcc-13' ;;
  apt-get:-qqy) ;;
  apt-get:*)
    for word in "${@:3}"; do exists "$word" || { echo "no package $word" >&2; exit 100; }; done
    echo "${@:2}" >>"$LOG" ;;
  dpkg:--compare-versions) exec /usr/bin/dpkg "$@" ;;
  sudo:*) exec "$@" ;;
esac
"""

RENAMED = [f"{name}{version}" for name in ("libllvm", "libclang-cpp", "libomp5-")
           for version in (14, 15, 16)]


class WithoutRoot(unittest.TestCase):
    def install(self, *tools):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for tool in ("bash", "dirname", "mkdir", "rm", "sed", "touch", "uname"):
                (folder / tool).symlink_to(shutil.which(tool))
            for tool in tools:
                (folder / tool).symlink_to(shutil.which("false"))
            (folder / "mine/build/results").mkdir(parents=True)
            done = subprocess.run([SOURCE / "scripts/install-deps.sh", "build"], text=True,
                                  env={"PATH": name, "MAPSAN_LLVM_ROOT": f"{name}/mine"},
                                  capture_output=True)
            self.assertEqual(done.returncode, 1)
            self.assertTrue((folder / "mine/build/results").exists())
            return done.stderr

    def test_it_says_what_it_needs_where_there_is_no_package_manager(self):
        self.assertIn("micromamba, mamba or conda on PATH", self.install())

    def test_it_removes_no_folder_of_the_users(self):
        self.assertIn("mine/build is in the way", self.install("micromamba"))


@unittest.skipUnless(shutil.which("dpkg"), "the double needs dpkg")
class Dependencies(unittest.TestCase):
    def install(self, purpose, **distribution):
        """Returns the finished script, and the calls of apt-get as lists of words."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            for tool in ("apt-cache", "apt-get", "dpkg", "dpkg-query", "ln", "sudo"):
                (folder / tool).write_text(DOUBLE)
                (folder / tool).chmod(0o755)
            for tool in "awk bash dirname env grep mkdir mktemp rm sed sort touch uname id".split():
                (folder / tool).symlink_to(shutil.which(tool))
            environment = {"PATH": name, "LOG": f"{name}/log", "MAPSAN_LLVM_ROOT": f"{name}/llvm",
                           "MAPSAN_PACKAGES": "apt"}
            done = subprocess.run([SOURCE / "scripts/install-deps.sh", purpose], text=True,
                                  env={**environment, **distribution}, capture_output=True)
            return done, [line.split() for line in (folder / "log").read_text().splitlines()]

    def test_names_that_end_in_t64_and_no_chromium_as_on_ubuntu_24_04(self):
        done, calls = self.install(
            "more", BOOST="1.83.0.1ubuntu2", CLANGS="14 15 16 17 18",
            T64=" ".join(name + "t64" for name in RENAMED),
            ABSENT=" ".join(RENAMED + ["chromium", "libboost1.81-dev"]))
        self.assertEqual((done.returncode, done.stdout), (0, "14 15 16 18\n"), done.stderr)
        self.assertLessEqual({"libllvm14t64", "libomp5-16t64", "libboost-dev", "libomp-18-dev"},
                             {word for call in calls for word in call})

    def test_an_old_boost_as_on_ubuntu_22_04_stops_it_before_it_installs_anything(self):
        done, calls = self.install("build", BOOST="1.74.0.3ubuntu7", CLANGS="14 15",
                                   ABSENT="libboost1.81-dev")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, r"needs Boost 1\.81 or later.* only 1\.74")
        self.assertEqual(calls, [["update"]])
