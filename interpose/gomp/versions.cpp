#include "interpose/gomp/versions.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "options/gcc_versions.h"
#include "process/executable.h"
#include "process/imports.h"

namespace mapsan::gomp {
namespace {

// With no device, and on the virtual one, libgomp only runs threads and tasks.
constexpr int kOldestLibgomp = 8;
// Older ones count a mapping once for each item that finds it.
constexpr int kOldestWithRealDevices = 12;

// libgomp's symbol versions up to GCC 16. A release adds its routines under new ones.
constexpr std::array kReleased = std::to_array<std::string_view>(
    {"OMP_1.0",  "OMP_2.0",    "OMP_3.0",   "OMP_3.1",     "OMP_4.0",    "OMP_4.5",
     "OMP_5.0",  "OMP_5.0.1",  "OMP_5.0.2", "OMP_5.1",     "OMP_5.1.1",  "OMP_5.2",
     "GOMP_1.0", "GOMP_2.0",   "GOMP_3.0",  "GOMP_4.0",    "GOMP_4.0.1", "GOMP_4.5",
     "GOMP_5.0", "GOMP_5.0.1", "GOMP_5.1",  "GOMP_5.1.1",  "GOMP_5.1.2", "GOMP_5.1.3",
     "GOMP_6.0", "GOMP_6.0.1", "OACC_2.0",  "OACC_2.0.1",  "OACC_2.5",   "OACC_2.5.1",
     "OACC_2.6", "OACC_2.6.1", "GOACC_2.0", "GOACC_2.0.1", "GOACC_2.0.2"});
// Those of GCC 17, to which routines may still be added.
constexpr std::array kUnreleased = {"OMP_6.0", "OMP_6.1", "GOMP_6.0.2", "GOACC_2.5"};
// The routines under those that have a hook or need none.
constexpr std::array kUnderstood =
    std::to_array<std::string_view>({"GOMP_barrier_ext",
                                     "GOMP_barrier_cancel_ext",
                                     "GOMP_has_masked_thread_num",
                                     "GOMP_has_masked_thread_num_with_end",
                                     "GOMP_masked_end",
                                     "GOMP_loop_static_worksharing",
                                     "GOMP_loop_static_worksharing_start",
                                     "GOMP_loop_static_worksharing_dispatch",
                                     "GOMP_loop_static_worksharing_end",
                                     "GOMP_distribute_static_worksharing",
                                     "GOMP_distribute_static_worksharing_start",
                                     "GOMP_distribute_static_worksharing_dispatch",
                                     "GOMP_distribute_static_worksharing_end",
                                     "GOMP_reduction_start",
                                     "GOMP_reduction_end",
                                     "GOMP_single_start_with_end",
                                     "GOMP_single_end",
                                     "GOMP_scope_start_with_end",
                                     "GOMP_scope_end",
                                     "GOACC_init",
                                     "GOACC_shutdown",
                                     "GOACC_set_device"});
// What GCC called before version 6.
constexpr std::array kObsolete = std::to_array<std::string_view>(
    {"GOMP_target", "GOMP_target_data", "GOMP_target_update", "GOACC_parallel"});

template <typename List>
bool is_in(const List& list, std::string_view name) {
  return std::ranges::find(list, name) != list.end();
}

// Empty if there is none. What libgomp offers to its plugins is nothing to the program.
std::string_view unknown_symbol_version(const LoadedModule& libgomp) {
  const auto* strings = reinterpret_cast<const char*>(libgomp.dynamic_address(DT_STRTAB));
  std::uintptr_t place = libgomp.dynamic_address(DT_VERDEF);
  for (std::uintptr_t left = libgomp.dynamic_value(DT_VERDEFNUM); left > 0; --left) {
    const auto& version = *reinterpret_cast<const ElfW(Verdef)*>(place);
    const std::string_view name =
        strings + reinterpret_cast<const ElfW(Verdaux)*>(place + version.vd_aux)->vda_name;
    if ((version.vd_flags & VER_FLG_BASE) == 0 && !name.starts_with("GOMP_PLUGIN_") &&
        !is_in(kReleased, name) && !is_in(kUnreleased, name))
      return name;
    place += version.vd_next;
  }
  return "";
}

}  // namespace

bool has_constructs(const LoadedModule& module) {
  const auto offloads = [](std::string_view name) {
    return name.starts_with("GOMP_target") || name.starts_with("GOACC_");
  };
  return !first_import(module, offloads).empty();
}

int compiler_version(const LoadedModule& module) {
  return Executable(*module.path ? module.path : executable_path().c_str()).gcc_version();
}

// The soname never changes, so the version shows in the newest routine that is exported.
int libgomp_version(void* handle) {
  constexpr std::array<std::pair<const char*, int>, 10> kFirstExports = {
      {{"GOMP_barrier_ext", 17},
       {"omp_target_memset", 16},
       {"GOMP_interop", 15},
       {"GOMP_target_map_indirect_ptr", 14},
       {"omp_get_mapped_ptr", 13},
       {"GOMP_teams4", 12},
       {"GOMP_alloc", 11},
       {"acc_attach", 10},
       {"GOMP_taskwait_depend", 9},
       {"acc_pcopyin", kOldestLibgomp}}};
  for (const auto& [name, version] : kFirstExports) {
    if (look_up(handle, name)) return version;
  }
  return 0;
}

std::optional<std::string> objection_to_libgomp(const LoadedModule& libgomp, int version) {
  const std::string advice =
      fmt::format("run it with the libgomp of GCC {} to {} first on LD_LIBRARY_PATH",
                  kOldestLibgomp, kNewestGcc);
  if (const std::string_view unknown = unknown_symbol_version(libgomp); !unknown.empty()) {
    return fmt::format(
        "its libgomp is newer than that of GCC {}, and has the symbol version {}, which mapsan "
        "does not know; update mapsan, or {}",
        kNewestGcc, unknown, advice);
  }
  if (version >= kOldestLibgomp) return {};
  return fmt::format("its libgomp is older than that of GCC {}, which mapsan does not support; {}",
                     kOldestLibgomp, advice);
}

std::optional<std::string> objection_to_real_devices(int version) {
  if (version >= kOldestWithRealDevices) return {};
  return fmt::format(
      "on a GPU, the libgomp of GCC {} counts references in a way that mapsan does not know; use "
      "GCC {} or later, or get the virtual device by hiding the GPU, as with CUDA_VISIBLE_DEVICES=",
      version, kOldestWithRealDevices);
}

std::optional<std::string> objection_to_code(const LoadedModule& module) {
  if (!has_constructs(module)) return {};
  const std::string_view file = *module.path ? module.file_name() : "it";
  const std::string advice = fmt::format("build it with GCC {} to {}", kOldestGcc, kNewestGcc);
  if (const int version = compiler_version(module);
      version != 0 && (version < kOldestGcc || version > kNewestGcc)) {
    return fmt::format("{} was compiled by GCC {}, which mapsan does not support; {}{}", file,
                       version, version > kNewestGcc ? "update mapsan, or " : "", advice);
  }
  const std::string_view obsolete =
      first_import(module, [](std::string_view name) { return is_in(kObsolete, name); });
  if (!obsolete.empty())
    return fmt::format("{} calls {}, as only GCC 5 and older do; {}", file, obsolete, advice);
  const std::string_view unknown = first_import(module, [&](std::string_view name) {
    return (name.starts_with("GO") || name.starts_with("omp_")) && !is_in(kUnderstood, name) &&
           is_in(kUnreleased, version_of_import(module, name));
  });
  if (unknown.empty()) return {};
  return fmt::format(
      "{} calls {}, a routine of the libgomp of GCC {} that mapsan does not know; update mapsan, "
      "or build it with an older GCC",
      file, unknown, kNewestGcc);
}

}  // namespace mapsan::gomp
