#include "observe/rebuilt/rebuilt_modules.h"

#include <fmt/core.h>
#include <unwind.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>

#include "observe/rebuilt/address_space.h"
#include "process/imports.h"
#include "shadow/caps.h"

namespace mapsan::rebuilt {
namespace {

// Null if the module has no note of mapsan's.
const ElfW(Nhdr) * find_note(const LoadedModule& module) {
  const auto padded = [](std::size_t size, std::size_t unit) { return size + (-size % unit); };
  for (const ElfW(Phdr) & segment : module.segments) {
    const std::uintptr_t begin = module.bias + segment.p_vaddr;
    const std::size_t unit = std::max<std::size_t>(segment.p_align, 4);
    for (std::uintptr_t at = begin; segment.p_type == PT_NOTE && at < begin + segment.p_memsz;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(at);
      if (note->n_namesz == sizeof MAPSAN_NOTE_NAME &&
          std::memcmp(note + 1, MAPSAN_NOTE_NAME, sizeof MAPSAN_NOTE_NAME) == 0)
        return note;
      at = padded(padded(at + sizeof *note + note->n_namesz, unit) + note->n_descsz, unit);
    }
  }
  return nullptr;
}

bool has_constructs(const RebuiltModule& module) {
  bool found = false;
  redirect_imports(module.loaded, [&](const char* name, void* /*bound*/) {
    found |= starts_construct(name);
    return nullptr;
  });
  return found;
}

}  // namespace

std::vector<RebuiltModule> rebuilt_modules() {
  std::vector<RebuiltModule> found;
  for (const LoadedModule& module : loaded_modules()) {
    const ElfW(Nhdr)* note = find_note(module);
    // Another thread may still be loading it. Its constructor then asks again.
    if (!note || !module_holding(module.begin)) continue;
    if (note->n_type != MAPSAN_INTERFACE_VERSION) {
      throw CannotCheck(fmt::format(
          "{} was rebuilt for another version of mapsan; build it again with what this version's "
          "`mapsan flags` prints",
          *module.path != '\0' ? module.path : program_invocation_name));
    }
    const auto* distance = reinterpret_cast<const std::int32_t*>(note + 1) +
                           ((sizeof MAPSAN_NOTE_NAME + 3) / sizeof(std::int32_t));
    found.push_back({module, static_cast<Module*>((HostAddress(distance) + *distance).pointer())});
  }
  return found;
}

bool program_is_rebuilt() { return std::ranges::any_of(rebuilt_modules(), has_constructs); }

RebuiltFunctions::RebuiltFunctions()
    : places_(static_cast<std::atomic<std::uintptr_t>*>(
          reserve(caps::kRebuiltFunctions * sizeof(std::uintptr_t)))) {}

void RebuiltFunctions::note(std::uintptr_t pc) {
  constexpr std::size_t kTries = 64;
  const std::size_t first = pc * 0x9e3779b97f4a7c15 >> 32;
  for (std::size_t index = first; index < first + kTries; ++index) {
    std::atomic<std::uintptr_t>& place = places_[index % caps::kRebuiltFunctions];
    std::uintptr_t known = place.load(std::memory_order_relaxed);
    if ((known == 0 && place.compare_exchange_strong(known, pc)) || known == pc) return;
  }
}

bool RebuiltFunctions::has_made_call(std::uintptr_t pc) const {
  const auto begin =
      reinterpret_cast<std::uintptr_t>(_Unwind_FindEnclosingFunction(reinterpret_cast<void*>(pc)));
  // Without unwind tables, only the call just before it can show it.
  constexpr std::size_t kNearby = 256;
  const std::uintptr_t first = begin != 0 ? begin : pc - kNearby;
  return std::ranges::any_of(std::span(places_, caps::kRebuiltFunctions), [&](const auto& place) {
    return place.load(std::memory_order_relaxed) - first <= pc - first;
  });
}

}  // namespace mapsan::rebuilt
