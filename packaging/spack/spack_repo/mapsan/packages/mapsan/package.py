# Spack cannot be installed as a package of Python's, so its types are not known.
# mypy: disable-error-code="import, misc"
from pathlib import Path

from spack.package import conflicts, depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Mapsan(CMakePackage):
    """Finds data-mapping mistakes in OpenMP offload and OpenACC programs."""

    # The checkout that this file is in.
    git = Path(__file__).resolve().parents[6].as_uri()

    license("Apache-2.0 WITH LLVM-exception")

    version("main", branch="main")

    variant("cuda", default=False, description="Build the plugin for NVIDIA's GPUs")
    variant("rocm", default=False, description="Build the plugin for AMD's GPUs")

    requires("platform=linux")
    requires("target=x86_64:", "target=aarch64:", policy="one_of")
    conflicts("%gcc@:11", msg="mapsan itself is built with GCC 12 or later")

    depends_on("cxx", type="build")
    depends_on("cmake@3.22:", type="build")
    depends_on("binutils@2.35:+ld", type="build")
    depends_on("pkgconfig", type="build")
    # Of these only headers are used.
    depends_on("abseil-cpp", type="build")
    depends_on("boost@1.81:", type="build")
    depends_on("cli11@2:", type="build")
    depends_on("fmt@9:", type="build")
    depends_on("nlohmann-json@3.11:", type="build")
    depends_on("cuda@12:", type="build", when="+cuda")
    depends_on("hsa-rocr-dev", type="build", when="+rocm")

    depends_on("elfutils cflags=-fPIC")
    depends_on("libunwind@1.8:")
    depends_on("xxhash")
    depends_on("zydis@4", when="target=x86_64:")

    def cmake_args(self) -> list[str]:
        # The plugin for a compiler is built by `mapsan flags`, with that compiler.
        standalone = "-DMAPSAN_STANDALONE=ON"
        static = self.define("MAPSAN_STATIC_ELFUTILS", not self.spec["elfutils"].external)
        return [standalone, static, "-DCMAKE_INSTALL_LIBDIR=lib"]
