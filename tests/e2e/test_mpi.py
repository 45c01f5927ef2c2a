"""Stale host data that is handed to MPI, with Open MPI and with MPICH."""

import re
import subprocess

from harness import BUILD, LIBRARY, LIBRARY_PATHS_OF_GCC, MAPSAN, SOURCE, Case, compile_offload

PROGRAMS = SOURCE / "tests/e2e/mpi"
# Shared memory and loopback only, with more ranks than cores, and as root in a container.
LOCAL = {"OMPI_MCA_btl": "self,vader", "OMPI_MCA_pml": "ob1", "OMPI_MCA_oob_tcp_if_include": "lo",
         "OMPI_MCA_osc": "^ucx", "OMPI_MCA_plm": "isolated", "OMPI_MCA_mpi_yield_when_idle": 1,
         "OMPI_MCA_rmaps_base_oversubscribe": 1, "OMPI_ALLOW_RUN_AS_ROOT": 1,
         "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1, "UCX_TLS": "self,sm", "OMP_NUM_THREADS": 1}


class WithMpi:
    """The tests that each implementation gets."""

    def flags(self):
        shown = subprocess.check_output([f"mpicc.{self.name}", "-show"], text=True).split()
        return [flag for flag in shown if flag[:2] in ("-I", "-L", "-l")]

    def launch(self, level, *command, **variables):
        return self.mapsan(f"--level={level}", "--json=r.json",
                           f"mpirun.{self.name}", *self.options, "-n", "2", *command,
                           **LOCAL, **variables)

    def check_faulty(self, source, *command, level="data", **variables):
        done = self.launch(level, *command, "faulty", **variables)
        self.assertEqual(done.stdout.count("wrong"), 2, done.stdout + done.stderr)
        lines = enumerate((PROGRAMS / source).read_text().splitlines(), 1)
        expected = {(number, mark[1]) for number, line in lines
                    if (mark := re.search(r"(?://|!) STALE (\w+)$", line))}
        findings = [each for each in self.report()["findings"] if each["severity"] != "note"]
        self.assertEqual({(each["location"]["line"], each["message"].split()[0])
                          for each in findings}, expected, done.stderr)
        self.assertEqual({each["rule"] for each in findings}, {"stale-host-read"})
        self.counts = {each["message"].split()[0]: each["count"] for each in findings}
        return done

    def check_correct(self, *command, level, **variables):
        done = self.launch(level, *command, **variables)
        self.assertEqual((done.returncode, done.stdout.count("right")), (0, 2), done.stderr)
        self.assertIn("0 errors, 0 warnings", done.stderr)

    def test_c(self):
        compile_offload(PROGRAMS / "calls.c", self.folder / "calls", *self.flags())
        self.check_faulty("calls.c", "./calls")
        self.assertEqual(self.counts["MPI_Sendrecv"], 2 * 7)
        for level in ("data", "access"):
            with self.subTest(level):
                self.check_correct("./calls", level=level)

    def test_forgotten_host_data(self):
        compiler = f"mpifort.{self.name}"
        flags = self.mapsan("flags", "--openacc", compiler).stdout.split()
        self.execute(compiler, *flags, PROGRAMS / "host_data.f90", "-o", "host_data",
                     **LIBRARY_PATHS_OF_GCC).check_returncode()
        for forgotten, rules in (("none", []), ("sent", ["stale-host-read"]),
                                 ("received", ["stale-device-read"])):
            with self.subTest(forgotten):
                done = self.launch("access", "./host_data", forgotten, **LIBRARY_PATHS_OF_GCC)
                found = [each for each in self.report()["findings"] if each["severity"] != "note"]
                self.assertEqual([each["rule"] for each in found], rules, done.stderr)
                for each in found:
                    self.assertIn(f"host_data use_device({forgotten})", each["fix"])

    def test_with_gcc_and_a_profiler(self):
        compiler = f"mpicc.{self.name}"
        self.execute(compiler, "-shared", "-fPIC", PROGRAMS / "profiler.c", "-o",
                     "libprofiler.so").check_returncode()
        # On LLVM's LIBRARY_PATH, libgomp is a name for libomp.
        self.execute(compiler, "-g", "-fopenmp", "-foffload=disable", "-fno-plt",
                     PROGRAMS / "calls.c", self.folder / "libprofiler.so",
                     LIBRARY_PATH="").check_returncode()
        done = self.check_faulty("calls.c", "./a.out", LD_LIBRARY_PATH=BUILD / "tests/gomp")
        self.assertEqual(done.stdout.count("profiled"), 2 * 3)
        self.assertEqual(self.counts["MPI_Send"], 2)
        self.check_correct("./a.out", level="access", LD_LIBRARY_PATH=BUILD / "tests/gomp")

    def test_device_buffers(self):
        compile_offload(PROGRAMS / "device_buffers.c", self.folder / "halo", *self.flags())
        self.check_correct("./halo", level="access")
        self.launch("access", "./halo", "faulty")
        found = {each["rule"]: each for each in self.report()["findings"]
                 if each["severity"] != "note"}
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
                self.execute(f"mpicc.{self.name}", *flags, PROGRAMS / "windows.c",
                             LIBRARY_PATH="").check_returncode()
                variables = {"LD_LIBRARY_PATH": "", "MAPSAN_OPTIONS": "device=virtual"}
                self.check_correct("./a.out", level=level, **variables)
                self.check_faulty("windows.c", "./a.out", level=level, **variables)

    def test_fortran(self):
        self.execute(f"mpif90.{self.name}", "-g", "-fopenmp", "-foffload=disable",
                     PROGRAMS / "calls.F90", LIBRARY_PATH="").check_returncode()
        self.check_faulty("calls.F90", "./a.out", LD_LIBRARY_PATH=BUILD / "tests/gomp")
        self.assertEqual(self.counts["MPI_Isend"], 2)
        self.check_correct("./a.out", level="access", LD_LIBRARY_PATH=BUILD / "tests/gomp")


class OpenMpi(WithMpi, Case):
    name, options = "openmpi", []


class Mpich(WithMpi, Case):
    name, options = "mpich", ["-launcher", "fork", "-hosts", "127.0.0.1", "-localhost", "127.0.0.1"]

    def test_loaded_after_the_first_construct(self):
        compile_offload(PROGRAMS / "probe.c", self.folder / "probe")
        compile_offload(PROGRAMS / "calls.c", self.folder / "calls.so", "-shared", "-fPIC",
                        *self.flags())
        self.check_faulty("calls.c", "./probe", "./calls.so")


class WithoutMpi(Case):
    def test_probes_find_nothing(self):
        compile_offload(PROGRAMS / "probe.c", self.folder / "probe")
        self.assertEqual(self.execute(MAPSAN, "./probe").stdout, "ran=1 found=0\n")
        self.assertNotIn("mpi", self.execute("nm", "-D", LIBRARY).stdout.lower())
