"""What mapsan keeps for each mapping stays small."""

import os
import subprocess

from harness import MAPSAN, SOURCE, Case, compile_offload


class Memory(Case):
    def peak(self, *command):
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL) as process:
            _, process.returncode, usage = os.wait4(process.pid, 0)
        self.assertEqual(process.returncode, 0)
        return usage.ru_maxrss * 1024

    def test_a_mapping_takes_at_most_256_bytes_at_level_map(self):
        mappings, fixed = 200_000, 16 << 20
        compile_offload(SOURCE / "tests/bench/workloads.cpp", self.folder / "work", "-O1",
                        "--driver-mode=g++")
        command = ("./work", "crowd", str(mappings))
        added = self.peak(MAPSAN, "--level=map", "--log-file=log", *command) - self.peak(*command)
        self.assertLess(added, fixed + 256 * mappings)
