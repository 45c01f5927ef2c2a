#include "process/unsupported.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

#include "process/executable.h"
#include "process/imports.h"

namespace mapsan {
namespace {

std::string offloading_by(std::string_view path) {
  return fmt::format("offloading by {}", path.substr(path.rfind('/') + 1));
}

Unchecked unsupported(std::string_view path, std::string_view runtime) {
  return missed_part_of_run(offloading_by(path),
                            fmt::format("it uses {}, which mapsan does not support; to check the "
                                        "program, build it with GCC, clang or Flang",
                                        runtime));
}

Unchecked linked_into(std::string_view path, std::string_view runtime) {
  return missed_part_of_run(
      offloading_by(path),
      fmt::format("{0} is linked into it statically, so mapsan cannot see its calls; link it with "
                  "the shared {0}",
                  runtime));
}

Unchecked fully_static(std::string_view path) {
  return missed_part_of_run(
      offloading_by(path),
      "it is a static executable, into which mapsan cannot be loaded; link it without -static");
}

std::string_view vendor_runtime(Library library) {
  if (library == Library::nvidia_offload) return "the runtime of the NVIDIA HPC SDK";
  return library == Library::cray_offload ? "the runtime of HPE Cray's CCE" : "";
}

// The file that execvp would run, or execv unless `search` is set.
Executable find_program(const char* command, bool search) {
  const std::string_view name = search ? command : "";
  if (!search || name.find('/') != std::string_view::npos)
    return Executable(access(command, X_OK) == 0 ? command : "");
  const char* variable = std::getenv("PATH");
  std::string_view folders = variable ? variable : "/bin:/usr/bin";
  std::array<char, PATH_MAX> path{};
  while (true) {
    const std::string_view folder = folders.substr(0, folders.find(':'));
    if (folder.size() + name.size() + 2 < path.size()) {
      *fmt::format_to(path.data(), "{}/{}", folder.empty() ? "." : folder, name) = '\0';
      if (access(path.data(), X_OK) == 0) return Executable(path.data());
    }
    if (folder.size() == folders.size()) return Executable("");
    folders.remove_prefix(folder.size() + 1);
  }
}

}  // namespace

Unchecked own_offloading(std::string why) {
  return missed_part_of_run(offloading_by(program_invocation_name), std::move(why));
}

std::vector<Unchecked> unsupported_libraries() {
  std::vector<Unchecked> found;
  for (const LoadedModule& module : loaded_modules()) {
    const std::string_view runtime = vendor_runtime(module.library());
    if (!runtime.empty()) found.push_back(unsupported(program_invocation_name, runtime));
  }
  return found;
}

std::optional<Unchecked> own_static_runtime() {
  const Executable own(executable_path().c_str());
  if (!own.has_kernels() ||
      imports_any(loaded_modules().front(),
                  {"GOMP_target_ext", "GOACC_parallel_keyed", "__tgt_register_lib"}))
    return {};
  // CUDA and HIP have such a table too, and the linker may have dropped the calls of a kernel.
  const std::string_view runtime = own.runtime_inside();
  if (runtime.empty()) return {};
  return linked_into(program_invocation_name, runtime);
}

std::optional<Unchecked> unknown_runtime(std::string_view entry_point, const void* definition) {
  const bool is_llvms = entry_point.starts_with("__tgt_");
  if (!is_llvms && !entry_point.starts_with("GOMP_target_")) return {};
  // A profiler may stand between mapsan and a runtime that it knows.
  if (find_library(is_llvms ? Library::llvm_offload : Library::gcc_openmp)) return {};
  const std::optional<LoadedModule> holder = module_holding(definition);
  if (!holder || !unsupported_libraries().empty()) return {};
  return own_offloading(
      fmt::format("its runtime is in {}, which mapsan does not know; only the shared libraries "
                  "libgomp and libomptarget are supported",
                  holder->file_name()));
}

// A static program with no kernels is left alone: it may be a shell or a container's launcher, and
// passes LD_PRELOAD on to what it starts.
std::optional<Unchecked> static_program(const char* command, bool search) {
  const Executable program = find_program(command, search);
  if (!program.is_static() || !program.has_kernels()) return {};
  return fully_static(command);
}

// A GCC that was configured without offloading makes no table of kernels.
std::optional<Unchecked> reason_for_silence(const char* command) {
  const Executable program = find_program(command, true);
  if (program.is_static()) return fully_static(command);
  if (program.runtime_inside() == "libgomp") return linked_into(command, "libgomp");
  return {};
}

}  // namespace mapsan
