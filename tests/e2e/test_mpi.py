"""Stale host data that is handed to MPI, with Debian's Open MPI and MPICH."""

from harness import LIBRARY, MAPSAN, Case, compile_offload, with_debians_compilers
from with_mpi import HYDRA, PROGRAMS, OverwritesMmap, WithC, WithFortran, WithPartitions


@with_debians_compilers
class OpenMpi(WithC, WithFortran, Case):
    mpicc, mpifort, mpirun = "mpicc.openmpi", "mpifort.openmpi", ["mpirun.openmpi"]

    def test_distributed_array_is_listed_as_unchecked(self):
        compile_offload(PROGRAMS / "distributed.c", self.folder / "darray", *self.flags())
        self.assertEqual(self.launch("data", "./darray").returncode, 0)
        self.assertIn("distributed array", "".join(self.unchecked("MPI")))


@with_debians_compilers
class Mpich(WithC, WithFortran, WithPartitions, OverwritesMmap, Case):
    mpicc, mpifort, mpirun = "mpicc.mpich", "mpifort.mpich", ["mpirun.mpich", *HYDRA]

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

    def test_unknown_binary_interface_is_listed_as_unchecked(self):
        for name, call in (("libmpi_abi.so", "MPI_Init"), ("libmpi.so", "mpi_init_")):
            with self.subTest(name):
                self.execute("clang", "-DLIBRARY", "-shared", "-fPIC", f"-Wl,-soname,{name}",
                             PROGRAMS / "unknown.c", "-o", name).check_returncode()
                compile_offload(PROGRAMS / "unknown.c", self.folder / "user", f"-DCALL={call}",
                                self.folder / name, f"-Wl,-rpath,{self.folder}")
                done = self.mapsan("./user")
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertIn("the buffers that go to MPI", done.stderr)
