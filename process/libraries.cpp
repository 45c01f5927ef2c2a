#include "process/libraries.h"

#include <algorithm>
#include <array>

namespace mapsan {
namespace {

struct Known {
  std::string_view prefix;
  Library library;
};

// The first prefix that matches counts.
constexpr std::array kKnown = {
    Known{"tmpfile_", Library::device_image},
    Known{"libomptarget.so", Library::llvm_offload},
    Known{"libomptarget.rtl.cuda", Library::llvm_gpu_plugin},
    Known{"libomptarget.rtl.amdgpu", Library::llvm_gpu_plugin},
    Known{"libomptarget", Library::llvm_cpu_plugin},
    Known{"libLLVM", Library::llvm_support},
    Known{"libomp.so", Library::llvm_openmp},
    Known{"libomp", Library::system},
    Known{"libgomp-plugin-", Library::gcc_plugin},
    Known{"libgomp", Library::gcc_openmp},
    // Not libnvomp, which NVIDIA's compilers link into programs that do not offload too.
    Known{"libacchost", Library::nvidia_offload},
    Known{"libcrayacc", Library::cray_offload},
    Known{"libcuda.so", Library::cuda_driver},
    Known{"libcuda", Library::system},
    Known{"libcupti", Library::cupti},
    Known{"libnvidia-", Library::driver_part},
    Known{"libhsa-runtime64.so", Library::hsa_driver},
    Known{"libhsa", Library::driver_part},
    Known{"libdrm", Library::driver_part},
    Known{"libmapsan", Library::mapsan},
    Known{"libelf", Library::debug_reader},
    Known{"libdw", Library::debug_reader},
    Known{"libunwind", Library::debug_reader},
    Known{"libstdc++", Library::cxx_gnu},
    Known{"libc++", Library::system},
    Known{"libc.so", Library::system},
    Known{"libffi", Library::system},
    Known{"libgfortran", Library::system},
    Known{"libmpi.so", Library::system},
    Known{"libmpi_", Library::system},
    Known{"libmpich", Library::system},
    Known{"libmpifort", Library::system},
    Known{"libmpicxx", Library::system},
    Known{"libopen-pal", Library::system},
    Known{"libpmix.so", Library::system},
    Known{"libmca_", Library::system},
    Known{"mca_", Library::system},
    Known{"libucc.so", Library::system},
    Known{"libucc_", Library::system},
    Known{"libucm.so", Library::system},
    Known{"libucm_", Library::system},
    Known{"libucp.so", Library::system},
    Known{"libuct", Library::system},
    Known{"libucs", Library::system},
    Known{"libfabric", Library::system},
    Known{"ld-linux", Library::system},
};

}  // namespace

Library library_named(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (name.empty()) return Library::program;
  const auto* known = std::ranges::find_if(
      kKnown, [&](const Known& each) { return name.starts_with(each.prefix); });
  return known == kKnown.end() ? Library::program : known->library;
}

}  // namespace mapsan
