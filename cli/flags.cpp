#include "cli/flags.h"

#include <fmt/core.h>

#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "cli/launch.h"
#include "options/options.h"

namespace mapsan {
namespace {

constexpr std::string_view kUsage =
    "flags takes one compiler: gcc, gfortran, clang or flang, or a wrapper of one such as "
    "mpicc. It may also take --openacc and --plain";

struct Compiler {
  enum class Family : std::uint8_t { gcc, clang, flang };

  Family family = Family::gcc;
  bool is_fortran = false;
  // 0 if the command cannot be run.
  int version = 0;
};

std::string own_file(std::string_view name) {
  return library_path().parent_path() / "mapsan" / name;
}

// What the command prints, or nothing if it fails. It may name the two variables.
std::optional<std::string> output_of(const char* command) {
  // NOLINTNEXTLINE(bugprone-command-processor): the names reach the shell as variables.
  std::FILE* answer = popen(command, "r");
  if (!answer) return {};
  std::array<char, 4096> text{};
  const std::size_t length = std::fread(text.data(), 1, text.size(), answer);
  return pclose(answer) == 0 ? std::optional(std::string(text.data(), length)) : std::nullopt;
}

// A wrapper's name says nothing, so the name counts only for a compiler that is not installed here.
Compiler identify(const std::string& command) {
  using enum Compiler::Family;
  setenv("MAPSAN_COMPILER", command.c_str(), 1);
  const std::string text = output_of("LC_ALL=C \"$MAPSAN_COMPILER\" --version 2>/dev/null")
                               .value_or(std::filesystem::path(command).filename());
  const std::string_view first_line = std::string_view(text).substr(0, text.find('\n'));
  const auto has = [&](std::string_view part) {
    return boost::icontains(first_line, part, std::locale::classic());
  };
  Compiler compiler{.is_fortran = has("fortran") || has("flang")};
  if (has("flang") || has("clang")) {
    compiler.family = has("flang") ? flang : clang;
  } else if (!has("gcc") && !has("g++") && !has("gfortran") &&
             text.find("Free Software Foundation") == std::string::npos) {
    throw UsageError(std::string(kUsage));
  }
  const std::string version =
      output_of("\"$MAPSAN_COMPILER\" -dumpversion 2>/dev/null").value_or("");
  std::from_chars(version.data(), version.data() + version.size(), compiler.version);
  return compiler;
}

// Empty unless mapsan has one that this very build of the compiler accepts.
std::string plugin_flag(const Compiler& compiler) {
  const bool is_gcc = compiler.family == Compiler::Family::gcc;
  const std::string plugin =
      own_file(fmt::format("libmapsan-{}-{}.so", is_gcc ? "gcc" : "llvm", compiler.version));
  const std::string flag = (is_gcc ? "-fplugin=" : "-fpass-plugin=") + plugin;
  setenv("MAPSAN_PLUGIN", flag.c_str(), 1);
  const std::string trial = fmt::format(
      R"(echo '{}' | "$MAPSAN_COMPILER" "$MAPSAN_PLUGIN" -S -o - -x {} - >/dev/null 2>&1)",
      compiler.is_fortran ? "      end" : "int x;", compiler.is_fortran ? "f95" : "c");
  return std::filesystem::exists(plugin) && output_of(trial.c_str()) ? flag : "";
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
  if (compiler.version >= 16)
    flags += " -fno-builtin-omp_get_num_devices -fno-builtin-omp_get_initial_device";
  return flags;
}

// The calls of ThreadSanitizer's pass, which serves where there is no plugin, are in the support library too.
std::string linker_inputs(bool for_plugin) {
  return fmt::format("@{},{}{}", own_file("linker-options"),
                     for_plugin ? "" : "--undefined=__tsan_init,", own_file("libmapsan-rebuilt.a"));
}

std::string gcc_rebuilding_flags(const Compiler& compiler) {
  const std::string plugin = plugin_flag(compiler);
  // The first three would load values that the program does not. A call must show its caller, and the calls for
  // two lines must stay two.
  return fmt::format(
      "-fno-tree-loop-im -fno-hoist-adjacent-loads -fno-ipa-sra -fno-optimize-sibling-calls "
      "-fno-crossjumping -fno-tree-tail-merge {} "
      "-Wl,{}",
      plugin.empty() ? "-specs=" + own_file("sanitizer.specs") : plugin,
      linker_inputs(!plugin.empty()));
}

std::string llvm_rebuilding_flags(const Compiler& compiler) {
  if (const std::string plugin = plugin_flag(compiler); !plugin.empty())
    return fmt::format("{} --config={}", plugin, own_file("plugin.cfg"));
  if (compiler.family == Compiler::Family::flang) {
    throw UsageError(
        "this mapsan has no plugin for that Flang, or cannot run it; build mapsan where the "
        "headers of its LLVM are installed (on Debian, llvm-22-dev), or use flags --plain");
  }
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

}  // namespace

std::string flags_for(std::span<const std::string> arguments) {
  std::vector<std::string> rest(arguments.begin(), arguments.end());
  const bool is_plain = std::erase(rest, "--plain") > 0;
  const bool openacc = std::erase(rest, "--openacc") > 0;
  if (rest.size() != 1 || rest.front().starts_with('-')) throw UsageError(std::string(kUsage));
  const Compiler compiler = identify(rest.front());
  std::string plain = plain_flags(compiler, openacc);
  if (is_plain) return plain;
  if (compiler.family == Compiler::Family::gcc) return plain + ' ' + gcc_rebuilding_flags(compiler);
  // A checked simd loop cannot be vectorised, and clang would warn of that.
  return fmt::format("{} {}{}", plain, llvm_rebuilding_flags(compiler),
                     compiler.family == Compiler::Family::clang ? " -Wno-pass-failed" : "");
}

}  // namespace mapsan
