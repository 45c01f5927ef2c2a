#pragma once

#include <cstdint>
#include <string_view>

// The one list of the libraries that mapsan knows by name.
namespace mapsan {

enum class Library : std::uint8_t {
  // The executable, and every library that is not listed here.
  program,
  // The code of LLVM's CPU device, which the runtime loads from a temporary file.
  device_image,
  llvm_offload,
  // Up to LLVM 16, libomptarget has a library for each kind of device.
  llvm_cpu_plugin,
  llvm_gpu_plugin,
  llvm_support,
  llvm_openmp,
  gcc_openmp,
  gcc_plugin,
  // The offload runtimes of the NVIDIA HPC SDK and of HPE Cray's CCE, which mapsan does not support.
  nvidia_offload,
  cray_offload,
  cuda_driver,
  cupti,
  hsa_driver,
  // What a driver is built on.
  driver_part,
  mapsan,
  // What mapsan reads debug information with.
  debug_reader,
  cxx_gnu,
  // The other libraries of the system and of the languages.
  system,
};

// By a path, a file name or a soname.
Library library_named(std::string_view path);

constexpr bool is_llvm_offload_runtime(Library library) {
  return library == Library::llvm_offload || library == Library::llvm_cpu_plugin ||
         library == Library::llvm_gpu_plugin;
}
constexpr bool is_offload_runtime(Library library) {
  return is_llvm_offload_runtime(library) || library == Library::gcc_openmp ||
         library == Library::gcc_plugin;
}
// Whether it runs the kernels of LLVM's CPU device, and allocates that device's memory.
constexpr bool is_cpu_device_runtime(Library library) {
  return library == Library::llvm_offload || library == Library::llvm_cpu_plugin;
}
constexpr bool is_driver(Library library) {
  return library == Library::cuda_driver || library == Library::cupti ||
         library == Library::hsa_driver || library == Library::driver_part;
}
// What these allocate is device memory or their own, and never an object of the program.
constexpr bool allocates_for_itself(Library library) {
  return is_offload_runtime(library) || is_driver(library) || library == Library::llvm_support ||
         library == Library::mapsan || library == Library::debug_reader;
}
// Whether a finding may be placed in it.
constexpr bool is_programs_code(Library library) {
  return library == Library::program || library == Library::device_image;
}

}  // namespace mapsan
