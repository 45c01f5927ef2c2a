"""What the end-to-end tests share. CTest runs them with an offloading clang first on PATH."""

import json
import os
import platform
import resource
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["MAPSAN_BUILD"])
MAPSAN = BUILD / "bin/mapsan"
LIBRARY = BUILD / "lib/libmapsan.so"
# Loopback only, with more ranks than cores, and as root in a container.
MPI = {"OMPI_MCA_btl": "self,vader", "OMPI_MCA_pml": "ob1", "OMPI_MCA_oob_tcp_if_include": "lo",
       "OMPI_MCA_plm": "isolated", "OMPI_MCA_rmaps_base_oversubscribe": 1,
       "OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
# LLVM's folder has a libgomp of its own, which cannot offload.
LIBRARY_PATHS_OF_GCC = {"LIBRARY_PATH": "", "LD_LIBRARY_PATH": ""}

# Threads that spin while another test has the core make a run twenty times slower.
os.environ["OMP_WAIT_POLICY"] = "passive"
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


# conda-forge's compilers cannot use the system's MPI, and have no Flang, sanitizers or offloading.
with_debians_compilers = unittest.skipIf(os.environ.get("MAPSAN_PACKAGES") == "conda",
                                         "needs the distribution's compilers")


def needs(tool):
    return unittest.skipUnless(shutil.which(tool), f"{tool} is missing")


def compile_offload(source, output, *flags):
    target = f"-fopenmp-targets={platform.machine()}-pc-linux-gnu"
    subprocess.run(["clang", "-g", "-fopenmp", target, *flags, source, "-o", output], check=True)


def sarif_run(case, path):
    """The log's one run, after it has been held against the schema that install-deps.sh fetches."""
    schema = Path(os.environ.get("MAPSAN_SARIF_SCHEMA", "/opt/mapsan-sarif/schema.json"))
    with case.subTest("schema"):
        if not schema.exists():
            case.skipTest(f"{schema} is missing")
        done = case.execute("/usr/bin/python3", "-m", "jsonschema", "-i", path, schema)
        case.assertEqual(done.returncode, 0, done.stderr)
    (run,) = json.loads(path.read_text())["runs"]
    return run


def in_browser(case, page):
    if not shutil.which("chromium"):
        case.skipTest("chromium is missing")
    done = case.execute(
        "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-quic",
        "--no-first-run", "--disable-background-networking", "--disable-component-update",
        "--disable-sync", f"--user-data-dir={case.folder}/profile", "--dump-dom",
        (case.folder / page).as_uri())
    case.assertIn("</html>", done.stdout, done.stderr)
    return done.stdout


class Case(unittest.TestCase):
    """Gives each test a folder of its own, and tests/e2e/program.c as `self.program`."""

    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.program = Path(folder.name) / "program"
        compile_offload(SOURCE / "tests/e2e/program.c", cls.program)

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def execute(self, *command, stdin="", **variables):
        environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
        return subprocess.run(command, input=stdin, env=environment, cwd=self.folder, text=True,
                              capture_output=True, timeout=120, errors="replace")

    def mapsan(self, *arguments, **keywords):
        return self.execute(MAPSAN, *arguments, **keywords)

    def report(self, name="r.json"):
        return json.loads((self.folder / name).read_text())

    def rules(self, name="r.json"):
        return [finding["rule"] for finding in self.report(name)["findings"]]
