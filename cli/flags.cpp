#include "cli/flags.h"

#include <fmt/core.h>

#include "cli/compiler_plugin.h"
#include "options/gcc_versions.h"
#include "options/options.h"
#include "reporters/files.h"

namespace mapsan {
namespace {

constexpr std::string_view kUsage =
    "flags takes one compiler: gcc, gfortran, clang or flang, or a wrapper of one such as "
    "mpicc. It may also take --openacc and --plain";

// A compiler that cannot be run here gets the benefit of the doubt.
void refuse_unknown_version(const Compiler& compiler) {
  const int version = compiler.version;
  if (compiler.family != Compiler::Family::gcc || version == 0 ||
      (version >= kOldestGcc && version <= kNewestGcc))
    return;
  throw UsageError(fmt::format(
      "{} is GCC {}, and mapsan checks only what GCC {} to {} compile; {}", compiler.command,
      version, kOldestGcc, kNewestGcc,
      version > kNewestGcc ? "update mapsan, or use one of those"
                           : "use one of those, such as a gcc-toolset on RHEL or conda-forge's"));
}

std::string plain_flags(const Compiler& compiler, bool openacc) {
  if (compiler.family != Compiler::Family::gcc) {
    if (openacc) throw UsageError("mapsan checks OpenACC only with gcc, g++ and gfortran");
    const std::string flags = "-g -fopenmp -fopenmp-targets=" MAPSAN_HOST_TRIPLE;
    return compiler.family == Compiler::Family::clang
               ? flags
               : fmt::format("{} -fopenmp-version=52 -Xoffload-linker {}", flags,
                             own_file("libmapsan-flang.a"));
  }
  std::string flags = fmt::format("-g -f{} -foffload=disable", openacc ? "openacc" : "openmp");
  // A newer GCC answers these routines itself, as for the host. An older gfortran warns of the flags.
  if (compiler.version >= 15) flags += " -fno-builtin-omp_is_initial_device";
  if (compiler.version >= 15 && openacc) flags += " -fno-builtin-acc_on_device";
  if (compiler.version >= 16)
    flags += " -fno-builtin-omp_get_num_devices -fno-builtin-omp_get_initial_device";
  return flags;
}

// The calls of ThreadSanitizer's pass, which serves where there is no plugin, are in the support library too.
std::string linker_inputs(bool for_plugin) {
  return fmt::format("@{},{}{}", own_file("linker-options"),
                     for_plugin ? "" : "--undefined=__tsan_init,", own_file("libmapsan-rebuilt.a"));
}

std::string gcc_rebuilding_flags(const std::string& plugin) {
  // The first three would load values that the program does not. A call must show its caller, and the calls for
  // two lines must stay two.
  return fmt::format(
      "-fno-tree-loop-im -fno-hoist-adjacent-loads -fno-ipa-sra -fno-optimize-sibling-calls "
      "-fno-crossjumping -fno-tree-tail-merge {} "
      "-Wl,{}",
      plugin.empty() ? "-specs=" + own_file("sanitizer.specs") : plugin,
      linker_inputs(!plugin.empty()));
}

std::string llvm_rebuilding_flags(const Compiler& compiler, const std::string& plugin) {
  if (!plugin.empty()) return fmt::format("{} --config={}", plugin, own_file("plugin.cfg"));
  const char* device_options = compiler.version >= 17 && compiler.version <= 19
                                   ? "sanitizer-by-driver.cfg"
                                   : "sanitizer.cfg";
  // Vector code has loads for which that pass makes no call.
  return fmt::format(
      "--start-no-unused-arguments -fsanitize=thread -fno-sanitize-link-runtime "
      "-fno-sanitize-thread-atomics "
      "-fno-vectorize -fno-slp-vectorize -fno-optimize-sibling-calls -Xclang -mllvm -Xclang "
      "-tsan-instrument-read-before-write -Wl,{} --end-no-unused-arguments{}",
      linker_inputs(false),
      // Clang 14 passes the host's linker options on to the device.
      compiler.version == 14 ? "" : " --config " + own_file(device_options));
}

// Empty if there is none, which the user is then told.
std::string plugin_flag(const Compiler& compiler) {
  const CompilerPlugin plugin = plugin_for(compiler);
  if (!plugin.flag.empty()) return plugin.flag;
  const std::string lack =
      fmt::format("there is no plugin for {}: {}", compiler.command, plugin.why_not);
  if (compiler.family == Compiler::Family::flang) throw UsageError(lack + "; or use flags --plain");
  write_text("", fmt::format("mapsan: {}. With these flags the data is checked, but races within "
                             "kernels and lost scalars are not.\n",
                             lack));
  return "";
}

}  // namespace

std::string flags_for(std::span<const std::string> arguments) {
  std::vector<std::string> rest(arguments.begin(), arguments.end());
  const bool is_plain = std::erase(rest, "--plain") > 0;
  const bool openacc = std::erase(rest, "--openacc") > 0;
  if (rest.size() != 1 || rest.front().starts_with('-')) throw UsageError(std::string(kUsage));
  const std::optional<Compiler> found = Compiler::identify(rest.front());
  if (!found) throw UsageError(std::string(kUsage));
  const Compiler& compiler = *found;
  refuse_unknown_version(compiler);
  std::string plain = plain_flags(compiler, openacc);
  if (is_plain) return plain;
  const std::string plugin = plugin_flag(compiler);
  if (compiler.family == Compiler::Family::gcc) return plain + ' ' + gcc_rebuilding_flags(plugin);
  // A checked simd loop cannot be vectorised, and clang would warn of that.
  return fmt::format("{} {}{}", plain, llvm_rebuilding_flags(compiler, plugin),
                     compiler.family == Compiler::Family::clang
                         ? " -Wno-pass-failed"
                         : " -fdo-concurrent-to-openmp=device");
}

}  // namespace mapsan
