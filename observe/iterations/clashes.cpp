#include "observe/iterations/clashes.h"

#include <mutex>

#include "observe/rebuilt/rebuilt_modules.h"
#include "observe/rebuilt/reporter.h"

namespace mapsan::rebuilt {
namespace {

// The instruction whose address ends in `place`.
std::uintptr_t instruction_at(std::uint32_t place, std::uintptr_t near) {
  const auto in = [&](const LoadedModule& module) {
    const std::uintptr_t pc = module.begin + ((place - module.begin) % UseRecord::kPlaces);
    return module.contains(pc) ? pc : 0;
  };
  const std::optional<LoadedModule> own = module_holding(near);
  if (own && in(*own) != 0) return in(*own);
  for (const RebuiltModule& module : rebuilt_modules()) {
    if (in(module.loaded) != 0) return in(module.loaded);
  }
  return 0;
}

}  // namespace

void describe(Clash& clash, const char* note) {
  const std::string_view text = note ? note : "";
  clash.variable = text.substr(0, text.find(' '));
  clash.update = text.substr(std::min(clash.variable.size() + 1, text.size()));
}

bool keep(WatchedKernel& kernel, Clash clash) {
  {
    const std::scoped_lock held(kernel.lock);
    for (Clash& known : kernel.found.clashes) {
      if (known.later.pc != clash.later.pc ||
          (known.earlier.pc - clash.earlier.pc) % UseRecord::kPlaces != 0 ||
          known.relation.kind != clash.relation.kind || known.device_copy != clash.device_copy)
        continue;
      // Each team has its private variables at other addresses.
      const bool is_same_run =
          std::exchange(known.relation.several, clash.relation.several) == clash.relation.several;
      if (is_same_run || known.bytes.size <= 1)
        known.bytes = is_same_run ? known.bytes.hull(clash.bytes) : clash.bytes;
      known.relation.may_be_ordered &= clash.relation.may_be_ordered;
      known.relation.shared_indices = static_cast<int>(
          std::min<unsigned>(known.relation.shared_indices, clash.relation.shared_indices));
      constexpr std::uint64_t kOften = 1000;
      return ++known.count > kOften && known.relation.shared_indices <= 0 &&
             !known.may_be_ordered();
    }
  }
  Access seen{.calls = {clash.later.pc}};
  // A handler of the program's is the host's code, whatever it has interrupted.
  if (unwind(seen)) return false;
  clash.calls = seen.calls;
  if (clash.earlier.line == 0 && clash.earlier.guard != Clash::Guard::lock)
    clash.earlier.pc = instruction_at(clash.earlier.pc, clash.later.pc);
  const std::scoped_lock held(kernel.lock);
  kernel.found.clashes.push_back(clash);
  return false;
}

void note_carried_scalar(WatchedThread& thread, const char* note, std::uintptr_t where,
                         std::uintptr_t pc) {
  Clash found{.earlier = {.line = static_cast<int>(where / kNextLine), .is_store = true},
              .later = {pc},
              .relation = thread.order.relation_in_loop(where % kNextLine)};
  describe(found, note);
  found.change_is_assumed = found.update.empty();
  if (found.relation.is_parallel()) keep(thread.kernel, found);
}

}  // namespace mapsan::rebuilt
