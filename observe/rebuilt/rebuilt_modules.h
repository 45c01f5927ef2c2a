#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

#include "compiler/interface.h"
#include "process/modules.h"

// Which of the program's code is rebuilt.
namespace mapsan::rebuilt {

struct RebuiltModule {
  LoadedModule loaded;
  Module* module;
};

// Throws CannotCheck if one is rebuilt for another version of mapsan.
std::vector<RebuiltModule> rebuilt_modules();
// Whether one of them has constructs.
bool program_is_rebuilt();

// A module may be linked from objects of both kinds, so functions show themselves as they run.
class RebuiltFunctions {
 public:
  RebuiltFunctions();

  // Safe in a signal handler.
  void note(std::uintptr_t pc);
  // Whether the call that returns to `pc` comes after a noted place in its function.
  [[nodiscard]] bool has_made_call(std::uintptr_t pc) const;

 private:
  std::atomic<std::uintptr_t>* places_;
};

}  // namespace mapsan::rebuilt
