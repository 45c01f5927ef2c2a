#include "cli/compiler_plugin.h"

#include <fmt/core.h>

#include <boost/algorithm/string/trim.hpp>
#include <boost/interprocess/sync/file_lock.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <set>

#include "cli/folders.h"
#include "options/gcc_versions.h"
#include "reporters/files.h"

namespace mapsan {
namespace {

namespace fs = std::filesystem;

// What it takes to build a plugin for one family of compilers.
struct PluginRecipe {
  std::string_view family;
  int oldest;
  std::string_view option;
  // The compiler's answer to this is a folder, from which the path leads to the headers.
  std::string_view question;
  std::string_view to_headers;
  std::string_view main_header;
  // It differs between any two builds of the compiler that need different plugins.
  std::string_view version_header;
  std::string_view debian_package;
  std::string_view other_packages;
  std::string_view builder;
  std::string_view libraries;
};

// The compiler builds its own plugin if it has C++, as a driver for any language then does, and is no cross compiler.
// The libraries that it or its wrapper adds are not needed.
constexpr PluginRecipe kForGcc = {
    "gcc",
    kOldestGcc,
    "-fplugin=",
    "-print-file-name=plugin",
    "include",
    "gcc-plugin.h",
    "plugin-version.h",
    "gcc-{}-plugin-dev",
    "gcc-plugin-devel on RHEL",
    R"sh("$(test -x "$("$MAPSAN_COMPILER" -print-prog-name=cc1plus)" && )sh"
    R"sh("$MAPSAN_COMPILER" -dumpmachine | grep -q "^$(uname -m)" && echo "$MAPSAN_COMPILER" || echo c++)")sh",
    "-l:libstdc++.a -Wl,--exclude-libs,ALL,--as-needed"};
constexpr PluginRecipe kForLlvm = {
    "llvm",
    22,
    "-fpass-plugin=",
    "-print-resource-dir",
    "../../../include",
    "llvm/Plugins/PassPlugin.h",
    "llvm/Config/llvm-config.h",
    "llvm-{}-dev",
    "llvm-devel on RHEL, llvmdev in conda-forge",
    R"sh("$(command -v "$MAPSAN_HEADERS/../bin/clang++" || echo c++)")sh",
    ""};

class PluginSearch {
 public:
  explicit PluginSearch(const Compiler& compiler)
      : compiler_(compiler),
        recipe_(compiler.family == Compiler::Family::gcc ? kForGcc : kForLlvm),
        name_(fmt::format("libmapsan-{}-{}.so", recipe_.family, compiler.version)) {}

  CompilerPlugin run() {
    if (compiler_.version == 0) return {.why_not = "it cannot be run here"};
    if (compiler_.version < recipe_.oldest)
      return {.why_not = fmt::format("the plugin needs version {} or later", recipe_.oldest)};
    if (is_accepted(own_file(name_))) return {flag_for(own_file(name_))};
    const std::string answer =
        compiler_.output_of(fmt::format(R"("$MAPSAN_COMPILER" {} 2>/dev/null)", recipe_.question))
            .value_or("");
    headers_ = (fs::path(boost::trim_copy(answer, std::locale::classic())) / recipe_.to_headers)
                   .lexically_normal();
    std::error_code missing;
    if (!headers_.is_absolute() || !fs::exists(headers_ / recipe_.main_header, missing)) {
      return {.why_not =
                  fmt::format("its headers for plugins are missing; install {} ({})",
                              fmt::format(fmt::runtime(recipe_.debian_package), compiler_.version),
                              recipe_.other_packages)};
    }
    if (cache_folder().empty())
      return {.why_not = "neither XDG_CACHE_HOME nor HOME names a folder to build it in"};
    try {
      return from_cache();
    } catch (const std::exception& error) {
      return {.why_not =
                  fmt::format("it cannot be built in {} ({}); set XDG_CACHE_HOME to another folder",
                              cache_folder().string(), error.what())};
    }
  }

 private:
  [[nodiscard]] std::string flag_for(const fs::path& plugin) const {
    return std::string(recipe_.option) + plugin.string();
  }

  [[nodiscard]] bool is_accepted(const fs::path& plugin) const {
    setenv("MAPSAN_PLUGIN", flag_for(plugin).c_str(), 1);
    std::error_code missing;
    return fs::exists(plugin, missing) &&
           compiler_.output_of(fmt::format(
               R"(echo '{}' | "$MAPSAN_COMPILER" "$MAPSAN_PLUGIN" -S -o - -x {} - >/dev/null 2>&1)",
               compiler_.is_fortran ? "      end" : "int x;", compiler_.is_fortran ? "f95" : "c"));
  }

  CompilerPlugin from_cache() {
    const fs::path sources = own_file("sources");
    const fs::recursive_directory_iterator all(sources / "compiler");
    std::string inputs = headers_.string();
    if (const fs::path version = headers_ / recipe_.version_header; fs::exists(version))
      inputs += read_file(version, SIZE_MAX);
    std::string unit;
    for (const fs::path& file : std::set<fs::path>(begin(all), end(all))) {
      if (file.extension() == ".h" || file.extension() == ".cpp")
        inputs += read_file(file, SIZE_MAX);
      if (file.extension() == ".cpp" && file.parent_path().filename() == recipe_.family)
        unit += fmt::format("#include \"{}\"\n", file.lexically_relative(sources).string());
    }
    const fs::path folder =
        with_plain_path(cache_folder()) / fmt::format("{:016x}", std::hash<std::string>()(inputs));
    const fs::path plugin = folder / name_;
    if (!fs::exists(plugin)) build(folder, sources, unit);
    if (is_accepted(plugin)) return {flag_for(plugin)};
    return {.why_not =
                fmt::format("it could not be built or loaded; the log is in {}", folder.string())};
  }

  // The plugin or the log gets its name only when it is whole. After a failure the other jobs of a build do not try.
  void build(const fs::path& folder, const fs::path& sources, const std::string& unit) const {
    fs::create_directories(cache_folder());
    fs::create_directories(folder);
    std::ofstream(folder / "lock", std::ios::app).close();
    boost::interprocess::file_lock lock((folder / "lock").c_str());
    const std::scoped_lock held(lock);
    const bool has_just_failed =
        fs::exists(folder / "failed.log") &&
        fs::file_time_type::clock::now() - fs::last_write_time(folder / "failed.log") <
            std::chrono::minutes(1);
    if (fs::exists(folder / name_) || has_just_failed) return;
    write_text("", fmt::format("mapsan: building its plugin for {}, once, in {}\n",
                               compiler_.command, folder.string()));
    std::ofstream(folder / "plugin.cpp") << unit;
    setenv("MAPSAN_FOLDER", folder.c_str(), 1);
    setenv("MAPSAN_SOURCES", sources.c_str(), 1);
    setenv("MAPSAN_HEADERS", headers_.c_str(), 1);
    const bool is_built =
        compiler_
            .output_of(fmt::format(
                R"({} -std=c++20 -O1 -w -shared -fPIC -fno-rtti -fno-exceptions -fvisibility=hidden -DNDEBUG )"
                R"(-DMAPSAN_FOR_ONE_COMPILER -DMAPSAN_VERSION='"{}"' -I"$MAPSAN_SOURCES" -I"$MAPSAN_HEADERS" )"
                R"(-idirafter "$MAPSAN_SOURCES/compiler/gcc/without_gmp" "$MAPSAN_FOLDER/plugin.cpp" {} )"
                R"(-o "$MAPSAN_FOLDER/unfinished.so" >"$MAPSAN_FOLDER/build.log" 2>&1)",
                recipe_.builder, MAPSAN_VERSION, recipe_.libraries))
            .has_value();
    fs::last_write_time(folder / "build.log", fs::file_time_type::clock::now());
    is_built ? fs::rename(folder / "unfinished.so", folder / name_)
             : fs::rename(folder / "build.log", folder / "failed.log");
  }

  const Compiler& compiler_;
  const PluginRecipe& recipe_;
  std::string name_;
  fs::path headers_;
};

}  // namespace

CompilerPlugin plugin_for(const Compiler& compiler) { return PluginSearch(compiler).run(); }

}  // namespace mapsan
