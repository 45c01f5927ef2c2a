"""The bundle for GPU hosts can be made, and passes on the test double of the CUDA driver."""

from harness import BUILD, SOURCE, Case, with_debians_compilers


@with_debians_compilers
class Bundle(Case):
    def test_passes_on_the_double(self):
        double = BUILD / "tests/cuda"
        if not list(double.glob("libcupti.so*")):
            self.skipTest("the CUDA headers are missing")
        # LLVM's folder has a libgomp of its own.
        done = self.execute("env", "-u", "LIBRARY_PATH", "-u", "LD_LIBRARY_PATH",
                            SOURCE / "scripts/gpu-bundle.sh", "bundle", BUILD,
                            CUDA_HOME=self.folder, MAPSAN_CUDA12="")
        self.assertEqual(done.returncode, 0, done.stderr)
        done = self.execute("bundle/run", LD_LIBRARY_PATH=double, STREAM_ARGS="3 4")
        self.assertRegex(done.stdout, r"\n[1-9]\d* passed, 0 failed\n$")
