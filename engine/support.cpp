#include "engine/support.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "observe/rebuilt/rebuilt_modules.h"
#include "process/libraries.h"

namespace mapsan {

SupportAt support_by_name(Symbols& symbols) {
  return [&symbols](std::uintptr_t function) {
    const Library library = library_holding(function);
    if (!rebuilt::program_is_rebuilt() ||
        (!is_programs_code(library) && library != Library::device_image))
      return Support::is_none;
    const std::string name = symbols.locate(function + 1).back().function;
    if (name.starts_with("__wrap_") && rebuilt::is_wrapped(name.substr(std::strlen("__wrap_"))))
      return Support::may_copy;
    const std::array checks = {
        rebuilt::kAccessSymbol,       rebuilt::kTestedSymbol,      rebuilt::kCarrySymbol,
        rebuilt::kCopySymbol,         rebuilt::kFunctionSymbol,    rebuilt::kStepSymbol,
        rebuilt::kIterationSymbol,    rebuilt::kSharedLoadSymbol,  rebuilt::kSharedStoreSymbol,
        rebuilt::kSharedStore8Symbol, rebuilt::kSharedBytesSymbol, rebuilt::kConcurrentLoopSymbol};
    if (std::ranges::count(checks, name) > 0) return Support::only_checks;
    return name.starts_with("__mapsan_") ? Support::may_copy : Support::is_none;
  };
}

}  // namespace mapsan
