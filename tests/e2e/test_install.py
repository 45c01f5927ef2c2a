"""An installed mapsan needs nothing from the build tree."""

import tarfile

from harness import BUILD, SOURCE, Case, compile_offload


class Installed(Case):
    def check_example_with(self, prefix):
        moved = prefix.rename(self.folder / "moved to here")
        compile_offload(SOURCE / "examples/heat.c", self.folder / "heat")
        done = self.execute(moved / "bin/mapsan", "./heat", LD_DEBUG="files")
        self.assertIn("[map-extension]", done.stderr)
        self.assertIn(f"{moved}/lib/mapsan/libmapsan-symbols.so", done.stderr)
        self.assertNotIn(str(BUILD), done.stderr)
        # In a folder with a space in its name, mapsan still tells its own code from the program's.
        self.assertNotIn("mapsan::", done.stderr)
        # The shell splits the flags at spaces.
        done = self.execute("sh", "-c", 'clang $("$0" flags clang) "$1" -o rebuilt',
                            moved / "bin/mapsan", SOURCE / "examples/heat.c",
                            XDG_CACHE_HOME=self.folder / "cache")
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_by_cmake(self):
        self.execute("cmake", "--install", BUILD, "--prefix", "prefix").check_returncode()
        self.check_example_with(self.folder / "prefix")

    def test_from_a_package(self):
        config = BUILD / "CPackConfig.cmake"
        self.execute("cpack", "-G", "TGZ", "--config", config, "-B", "out").check_returncode()
        with tarfile.open(next(self.folder.glob("out/*.tar.gz"))) as package:
            package.extractall(self.folder / "unpacked")
        self.check_example_with(next(self.folder.glob("unpacked/*")))
