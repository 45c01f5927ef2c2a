"""examples/weather, built and broken as its README says, with gfortran and with Flang."""

import os
import re
import shutil

from harness import BUILD, LIBRARY_PATHS_OF_GCC, MPI, SOURCE, Case, with_debians_compilers

EXAMPLE = SOURCE / "examples/weather"
README = (EXAMPLE / "README.md").read_text()
COMMANDS = re.search(r"```sh\n(.*?)```", README, re.S)[1]
MISTAKES = re.findall(r"^\| `(\S+)` \| \w+ `(.*?)`(?: by `(.*?)`)? \| `(.*?)`, (\S+) \|",
                      README, re.M)


@with_debians_compilers
class Weather(Case):
    def follow_readme(self, compiler, **variables):
        return self.execute("bash", "-ec", COMMANDS, FC=compiler, **MPI, **variables,
                            MAPSAN_OPTIONS="json=r.json", OMP_NUM_THREADS=2,
                            OMP_WAIT_POLICY="passive", PATH=f"{BUILD}/bin:{os.environ['PATH']}")

    def find_mistakes(self, compiler, **variables):
        shutil.copytree(EXAMPLE, self.folder, dirs_exist_ok=True)
        right = self.follow_readme(compiler, **variables)
        self.assertEqual(right.returncode, 0, right.stderr)
        self.assertEqual(len(MISTAKES), 5)
        for name, old, new, subject, rule in MISTAKES:
            with self.subTest(old):
                if (compiler, subject) == ("flang", "gravity") and not self.has_watchpoints():
                    self.skipTest("this system refuses watchpoints")
                shutil.copytree(EXAMPLE, self.folder, dirs_exist_ok=True)
                (self.folder / name).write_text((EXAMPLE / name).read_text().replace(old, new))
                done = self.follow_readme(compiler, **variables)
                self.assertEqual(done.returncode, 86, done.stderr)
                self.assertNotEqual(sorted(done.stdout.splitlines()),
                                    sorted(right.stdout.splitlines()))
                messages = [each["message"] for each in self.report()["findings"]
                            if each["rule"] == rule]
                self.assertTrue(any(subject in each for each in messages), done.stderr)

    def has_watchpoints(self):
        return os.environ.get("WATCHPOINTS", "yes") == "yes"

    def test_gfortran(self):
        self.find_mistakes("gfortran", **LIBRARY_PATHS_OF_GCC)

    def test_flang(self):
        self.find_mistakes("flang")
