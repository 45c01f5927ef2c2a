"""Open MPI 5 and MPICH 5 from conda-forge, with UCX, and the standard binary interface of MPI 5."""

import os
import platform
import shutil
import subprocess
import unittest
from pathlib import Path

from harness import LIBRARY_PATHS_OF_GCC, Case, compile_offload
from with_mpi import (HYDRA, PROGRAMS, VIRTUAL_DEVICE, Library, OverwritesMmap, WithC,
                      WithFortran, WithPartitions)

ROOT = Path(os.environ.get("MAPSAN_LLVM_ROOT", "/opt/mapsan-llvm"))
# Open MPI 5's launcher refuses the loopback interface if there is another, so it gets a network
# that has no other.
ONLY_LOOPBACK = ["unshare", "--net", *([] if os.geteuid() == 0 else ["--map-root-user"]),
                 "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


class OpenMpi5Library(Library):
    prefix = ROOT / "openmpi-5"
    mpicc, mpifort = prefix / "bin/mpicc", prefix / "bin/mpifort"
    mpirun = [prefix / "bin/mpirun", "--oversubscribe"]
    link_flags = [f"-Wl,-rpath,{prefix}/lib"]
    device_of_gcc = VIRTUAL_DEVICE
    # With all of its components for windows, it overwrites mmap whichever of them it uses.
    variables = {"OMPI_CC": "gcc", "OMPI_FC": "gfortran", "OMPI_MCA_btl": "self,sm",
                 "OMPI_MCA_mtl": "^ofi", "OMPI_MCA_plm": "", "OMPI_MCA_osc": ""}

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if not shutil.which("unshare") or subprocess.run([*ONLY_LOOPBACK, "true"]).returncode != 0:
            raise unittest.SkipTest("unshare and ip cannot make a network with only loopback")
        cls.mpirun = [*ONLY_LOOPBACK, *cls.mpirun]


class Mpich5Library(Library):
    prefix = ROOT / "mpich-5"
    mpicc, mpifort = prefix / "bin/mpicc", prefix / "bin/mpifort"
    mpirun = [prefix / "bin/mpirun", *HYDRA]
    link_flags = [f"-Wl,-rpath,{prefix}/lib"]
    device_of_gcc = VIRTUAL_DEVICE
    # Its modules for Fortran need gfortran 15 or later.
    gfortran = ROOT / f"gcc-16/bin/{platform.machine()}-conda-linux-gnu-gfortran"
    variables = {"MPICH_CC": "gcc", "MPICH_FC": gfortran, "MPIR_CVAR_CH4_NETMOD": "ucx"}


class WithLargeCounts:
    def test_large_counts(self):
        compile_offload(PROGRAMS / "large_counts.c", self.folder / "large", *self.flags())
        self.check_faulty("large_counts.c", "./large")
        self.assertEqual(self.counts["MPI_Sendrecv"], 2 * 7)
        self.check_correct("./large", level="data")


class WithPartitionsInFortran:
    def test_partitions_in_fortran(self):
        flags = self.mapsan("flags", self.mpifort).stdout.split()
        self.build(self.mpifort, *flags, PROGRAMS / "partitions.F90")
        self.check_faulty("partitions.F90", "./a.out", level="access", **LIBRARY_PATHS_OF_GCC)
        self.check_correct("./a.out", level="access", **LIBRARY_PATHS_OF_GCC)


class OpenMpi5(OpenMpi5Library, WithC, WithFortran, WithPartitions, WithPartitionsInFortran,
               OverwritesMmap, Case):
    pass


class OpenMpi5OverUcx(OpenMpi5Library, OverwritesMmap, Case):
    variables = {**OpenMpi5Library.variables, "OMPI_MCA_pml": "ucx", "OMPI_MCA_osc": "ucx",
                 "OMPI_MCA_pml_ucx_tls": "any", "OMPI_MCA_pml_ucx_devices": "any"}
    test_c = WithC.test_c


class Mpich5(Mpich5Library, WithC, WithPartitions, WithLargeCounts, Case):
    pass


class Mpich5OverUcx(Mpich5Library, OverwritesMmap, Case):
    # Otherwise ranks on one machine use MPICH's own shared memory.
    variables = {**Mpich5Library.variables, "MPIR_CVAR_NOLOCAL": 1}
    test_c = WithC.test_c

    def test_ucx_handles_faults(self):
        compile_offload(PROGRAMS / "crash.c", self.folder / "crash", *self.flags())
        done = self.mapsan("--json=r.json", *self.mpirun, "-n", "1", "./crash",
                           UCX_HANDLE_ERRORS="bt")
        self.assertEqual(done.stderr.count("Caught signal 11"), 1, done.stderr)
        self.check_marked_rules("crash.c", done)

    def test_ucx_rewrites_imports(self):
        compile_offload(PROGRAMS / "pages.c", self.folder / "pages", *self.flags())
        for level in ("map", "access"):
            with self.subTest(level):
                self.check_pages(level, UCX_MEM_MMAP_HOOK_MODE="reloc")
                self.assertIn("UCX", "".join(self.unchecked("heap blocks")))


@unittest.skipUnless(Mpich5Library.gfortran.exists(), f"{Mpich5Library.gfortran} is not installed")
class Mpich5WithFortran(Mpich5Library, WithFortran, WithPartitionsInFortran, Case):
    pass


class StandardAbi(Mpich5Library, WithPartitions, WithLargeCounts, Case):
    mpicc = Mpich5Library.prefix / "bin/mpicc_abi"
    test_c, test_windows = WithC.test_c, WithC.test_windows
