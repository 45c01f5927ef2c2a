#pragma once

#include "compiler/gcc/emitter.h"

namespace mapsan::rebuilt {

// The tests for races at a function's loads, stores and iterations.
class RaceTests {
 public:
  // It looks at the function before anything is added to it.
  RaceTests(const Accesses& accesses, std::span<gcall* const> calls);

  [[nodiscard]] bool has_iterations() const { return !iterations_.empty(); }
  // After all other tests have been added.
  void add(Emitter& emit) const;

 private:
  const Accesses& accesses_;
  std::map<gimple*, std::string> notes_;
  std::vector<gcall*> iterations_;
};

// If it is a call of libgomp that is a step of parallelism.h, adds that.
void add_step_for(gcall* made, Emitter& emit);

}  // namespace mapsan::rebuilt
