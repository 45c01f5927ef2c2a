#pragma once

#include "checks/checks.h"
#include "reporters/symbols/symbols.h"

namespace mapsan {

// Answers the checks' questions from the process that mapsan is loaded into.
class ProcessFacts final : public Program {
 public:
  explicit ProcessFacts(Symbols& symbols) : symbols_(symbols) {}

  std::optional<bool> member_is_pointer(const Site& site, const Name& member) override {
    return symbols_.member_is_pointer(site.pc, last_identifier(member.expression), member.line);
  }

 private:
  Symbols& symbols_;
};

}  // namespace mapsan
