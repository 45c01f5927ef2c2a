"""The archive of scripts/package.sh, which MAPSAN_ARCHIVE names.

conda-forge's compilers must be first on PATH. Their C library is RHEL 8's, and its loader runs the
programs here.
"""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXAMPLE = HERE.parents[1] / "examples/diffusion.c"
C_LIBRARY = r"lib(c|m|dl|rt|pthread)\.so\.\d|ld-linux.*"


def output(*command):
    return subprocess.check_output(command, text=True)


class Archive(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        temporary = tempfile.TemporaryDirectory()
        cls.addClassCleanup(temporary.cleanup)
        cls.folder = Path(temporary.name)
        (cls.folder / "my tools").mkdir()
        output("tar", "-C", cls.folder / "my tools", "-xf", os.environ["MAPSAN_ARCHIVE"])
        (cls.prefix,) = (cls.folder / "my tools").iterdir()
        cls.mapsan = cls.prefix / "bin/mapsan"
        cls.binaries = [cls.mapsan, *cls.prefix.glob("lib/**/*.so*")]
        cls.old_libraries = Path(output("gcc", "-print-sysroot").strip(), "lib64").resolve()
        (cls.loader,) = cls.old_libraries.glob("ld-linux*")
        cls.on_old_system = [cls.loader, "--library-path", cls.old_libraries]

    def execute(self, *command, **variables):
        environment = {**os.environ, "XDG_CACHE_HOME": str(self.folder / "my cache"), **variables}
        return subprocess.run(command, env=environment, cwd=self.folder, text=True,
                              capture_output=True, timeout=600)

    def build(self, *arguments):
        done = self.execute(*arguments)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_needs_only_the_c_library_of_version_2_28(self):
        own = {file.name for file in self.binaries}
        self.assertLessEqual({"libmapsan.so", "libmapsan-cuda.so", "libmapsan-hsa.so"}, own)
        for file in self.binaries:
            headers = output("objdump", "-p", file)
            with self.subTest(file.name):
                self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))), 28)
                for name in set(re.findall(r"NEEDED +(\S+)", headers)) - own:
                    self.assertRegex(name, f"^({C_LIBRARY})$")
                self.assertLessEqual(set(re.findall(r"R(?:UN)?PATH +(\S+)", headers)), {"$ORIGIN"})

    def test_has_the_licence_of_each_library_that_it_carries(self):
        licences = " ".join(str(file.parent).lower() for file in
                            self.prefix.glob("share/doc/mapsan/licences/*/*"))
        packages = {"dw": "elfutils", "elf": "elfutils", "z": "zlib", "bz2": "bzip2"}
        carried = [file.name.split(".")[0].removeprefix("libmapsan-").lower()
                   for file in self.prefix.glob("lib/mapsan/*.so.*")]
        self.assertIn("dw", carried)
        for name in [*carried, "abseil", "boost", "cli11", "fmt", "json", "xxhash", "stdc++"]:
            self.assertIn(packages.get(name, name), licences)

    def test_finds_the_bug_of_the_example_on_the_old_c_library(self):
        for kind, accesses in ((["--plain"], "some"), ([], "all")):
            with self.subTest(accesses):
                flags = self.execute(*self.on_old_system, self.mapsan, "flags", *kind, "gcc")
                self.assertEqual(flags.returncode, 0, flags.stderr)
                self.assertNotIn("no plugin", flags.stderr)
                self.build("gcc", "-O2", *flags.stdout.split(), EXAMPLE, "-o", "diffusion")
                done = self.execute(*self.on_old_system, self.mapsan, "--strict", "--json=r.json",
                                    *self.on_old_system, "./diffusion")
                self.assertEqual(done.returncode, 86, done.stderr)
                self.assertRegex(done.stderr, r"diffusion.c:7:\d+: .* u\[4990\].*stale-host-read")
                self.assertIn(f'"accesses": "{accesses}"', (self.folder / "r.json").read_text())

    def test_leaves_the_programs_libraries_and_unwinder_alone(self):
        carried = list(self.prefix.glob("lib/mapsan/*.so.*"))
        table = "".join(output("nm", "-D", "--defined-only", file) for file in carried)
        symbols = set(re.findall(r" T (?:mapsan_own_)?(\w+)", table))
        symbols -= {"_init", "_fini", "backtrace"}
        self.assertIn("dwarf_begin_elf", symbols)
        (self.folder / "traps.c").write_text(
            "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in symbols))
        (self.folder / "own.c").write_text("int is_programs_own;\n")
        names = [file.name.replace("libmapsan-", "lib") for file in carried]
        for name in names:
            self.build("gcc", "-shared", "-fPIC", "own.c", f"-Wl,-soname,{name}", "-o", name)
        self.build("g++", "-g", "-fopenmp", "-rdynamic", "-pthread", HERE / "neighbour.cpp",
                   "-xc", "traps.c", "-ldl", f"-Wl,-rpath,{self.folder}", "-o", "neighbour")
        for loader in ([], self.on_old_system):
            done = self.execute(self.mapsan, "--strict", *loader, "./neighbour", *names)
            self.assertEqual(done.returncode, 0, done.stderr)
            self.assertEqual(done.stdout.split(), ["own"] * len(names) + ["caught", "cancelled"])
