"""The tests that test_mpi.py and test_mpi_5.py run with each MPI library."""

import re
import shutil
import unittest

from harness import BUILD, LIBRARY_PATHS_OF_GCC, SOURCE, compile_offload

PROGRAMS = SOURCE / "tests/e2e/mpi"
# Shared memory and loopback only, with more ranks than cores, and as root in a container.
LOCAL = {"OMPI_MCA_btl": "self,vader", "OMPI_MCA_pml": "ob1", "OMPI_MCA_oob_tcp_if_include": "lo",
         "OMPI_MCA_osc": "^ucx", "OMPI_MCA_plm": "isolated", "OMPI_MCA_mpi_yield_when_idle": 1,
         "OMPI_MCA_rmaps_base_oversubscribe": 1, "OMPI_ALLOW_RUN_AS_ROOT": 1,
         "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1, "UCX_TLS": "self,sm", "UCX_NET_DEVICES": "lo",
         "OMP_NUM_THREADS": 1}
VIRTUAL_DEVICE = {"LD_LIBRARY_PATH": "", "MAPSAN_OPTIONS": "device=virtual"}
HYDRA = ["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]


def marks(source, word):
    """The lines of a program that end in a comment with this word and one more."""
    lines = enumerate((PROGRAMS / source).read_text().splitlines(), 1)
    return {(number, mark[1]) for number, line in lines
            if (mark := re.search(rf"(?://|!) {word} (\S+)$", line))}


class Library:
    """Builds and runs programs with one library. A subclass names its `mpicc` and its `mpirun`."""

    variables = {}
    link_flags = []
    device_of_gcc = {"LD_LIBRARY_PATH": BUILD / "tests/gomp"}

    @classmethod
    def setUpClass(cls):
        for tool in (cls.mpicc, cls.mpirun[0]):
            if not shutil.which(tool):
                raise unittest.SkipTest(f"{tool} is not installed")

    def execute(self, *command, **variables):
        return super().execute(*command, **{**LOCAL, **self.variables, **variables})

    def flags(self):
        shown = self.execute(self.mpicc, "-show").stdout.split()
        return [flag for flag in shown if flag[:2] in ("-D", "-I", "-L", "-l")] + self.link_flags

    def build(self, compiler, *arguments):
        # On LLVM's LIBRARY_PATH, libgomp is a name for libomp.
        done = self.execute(compiler, *arguments, *self.link_flags, **LIBRARY_PATHS_OF_GCC)
        self.assertEqual(done.returncode, 0, done.stderr)

    def launch(self, level, *command, **variables):
        return self.mapsan(f"--level={level}", "--json=r.json", *self.mpirun, "-n", "2", *command,
                           **variables)

    def findings(self):
        return [each for each in self.report()["findings"] if each["severity"] != "note"]

    def unchecked(self, words):
        listed = self.report()["summary"]["unchecked"]
        return [each["why"] for each in listed if words in each["what"]]

    def check_marked_rules(self, source, done):
        self.assertEqual({(each["location"]["line"], each["rule"]) for each in self.findings()},
                         marks(source, "BUG"), done.stderr)

    def check_faulty(self, source, *command, level="data", **variables):
        done = self.launch(level, *command, "faulty", **variables)
        self.assertEqual(done.stdout.count("wrong"), 2, done.stdout + done.stderr)
        findings = self.findings()
        self.assertEqual({(each["location"]["line"], each["message"].split()[0])
                          for each in findings}, marks(source, "STALE"), done.stderr)
        self.assertEqual({each["rule"] for each in findings}, {"stale-host-read"})
        self.counts = {each["message"].split()[0]: each["count"] for each in findings}
        return done

    def check_correct(self, *command, level, **variables):
        done = self.launch(level, *command, **variables)
        self.assertEqual((done.returncode, done.stdout.count("right")), (0, 2), done.stderr)
        self.assertIn("0 errors, 0 warnings", done.stderr)
        return done


class WithC(Library):
    """The tests that each library gets."""

    def test_c(self):
        compile_offload(PROGRAMS / "calls.c", self.folder / "calls", *self.flags())
        self.check_faulty("calls.c", "./calls")
        self.assertEqual(self.counts["MPI_Sendrecv"], 2 * 7)
        for level in ("data", "access"):
            with self.subTest(level):
                self.check_correct("./calls", level=level)

    def test_with_gcc_and_a_profiler(self):
        self.build(self.mpicc, "-shared", "-fPIC", PROGRAMS / "profiler.c", "-o", "libprofiler.so")
        self.build(self.mpicc, "-g", "-fopenmp", "-foffload=disable", "-fno-plt",
                   PROGRAMS / "calls.c", self.folder / "libprofiler.so")
        done = self.check_faulty("calls.c", "./a.out", **self.device_of_gcc)
        self.assertEqual(done.stdout.count("profiled"), 2 * 3)
        self.assertEqual(self.counts["MPI_Send"], 2)
        self.check_correct("./a.out", level="access", **self.device_of_gcc)

    def test_device_buffers(self):
        compile_offload(PROGRAMS / "device_buffers.c", self.folder / "halo", *self.flags())
        self.check_correct("./halo", level="access")
        self.launch("access", "./halo", "faulty")
        found = {each["rule"]: each for each in self.findings()}
        self.assertEqual(set(found), {"missing-wait", "stale-device-read"})
        self.assertRegex(found["missing-wait"]["message"], "^MPI_Sendrecv sends packed")
        stale = found["stale-device-read"]
        self.assertIn("received here", [each["role"] for each in stale["related"]])
        self.assertIn("send only what the host has changed", stale["fix"])

    def test_windows(self):
        rebuilt = self.mapsan("flags", "gcc").stdout.split()
        for flags, level in ([["-g", "-fopenmp", "-foffload=disable"], "data"],
                             [["-g", "-fopenmp", "-foffload=disable"], "access"],
                             [rebuilt, "access"]):
            with self.subTest(level=level, rebuilt=flags is rebuilt):
                self.build(self.mpicc, *flags, PROGRAMS / "windows.c")
                self.check_correct("./a.out", level=level, **VIRTUAL_DEVICE)
                self.check_faulty("windows.c", "./a.out", level=level, **VIRTUAL_DEVICE)


class WithFortran:
    """A subclass names its `mpifort`."""

    def test_forgotten_host_data(self):
        flags = self.mapsan("flags", "--openacc", self.mpifort).stdout.split()
        self.build(self.mpifort, *flags, PROGRAMS / "host_data.f90", "-o", "host_data")
        for forgotten, rules in (("none", []), ("sent", ["stale-host-read"]),
                                 ("received", ["stale-device-read"])):
            with self.subTest(forgotten):
                done = self.launch("access", "./host_data", forgotten, **LIBRARY_PATHS_OF_GCC)
                self.assertEqual([each["rule"] for each in self.findings()], rules, done.stderr)
                for each in self.findings():
                    self.assertIn(f"host_data use_device({forgotten})", each["fix"])

    def test_fortran(self):
        self.build(self.mpifort, "-g", "-fopenmp", "-foffload=disable", PROGRAMS / "calls.F90")
        self.check_faulty("calls.F90", "./a.out", **self.device_of_gcc)
        self.assertEqual(self.counts["MPI_Isend"], 2)
        self.check_correct("./a.out", level="access", **self.device_of_gcc)


class WithPartitions:
    """For a library of MPI 4 or later."""

    def test_partitions(self):
        compile_offload(PROGRAMS / "partitions.c", self.folder / "parts", *self.flags())
        self.check_faulty("partitions.c", "./parts")
        self.check_correct("./parts", level="access")
        self.launch("access", "./parts", "early")
        self.assertEqual({(each["location"]["line"], "early") for each in self.findings()},
                         set(marks("partitions.c", "READ")))
        for mistake, routine in (("arrived", "MPI_Parrived"), ("completed", "MPI_Waitall")):
            with self.subTest(mistake):
                done = self.launch("access", "./parts", mistake)
                self.assertEqual({each["rule"] for each in self.findings()}, {"stale-device-read"})
                first = min(each["location"]["line"] for each in self.findings())
                self.assertIn((first, mistake), marks("partitions.c", "USE"))
                self.assertIn(f"{routine} stored the host's newer values", done.stderr)


class OverwritesMmap:
    """For a library that overwrites mmap and munmap, or whose UCX does."""

    def check_pages(self, level, **variables):
        done = self.check_correct("./pages", level=level, **variables)
        for call in ("munmap", "free"):
            self.assertEqual(done.stdout.count(f"{call} seen"), 2, done.stdout)

    def test_arrays_from_mmap(self):
        compile_offload(PROGRAMS / "pages.c", self.folder / "pages", *self.flags())
        self.check_pages("access")
        self.assertEqual(self.unchecked("heap blocks"), [])
        self.check_marked_rules("pages.c", self.launch("map", "./pages", "faulty"))
