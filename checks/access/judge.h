#pragma once

#include <optional>

#include "checks/rules.h"
#include "shadow/word_facts.h"

namespace mapsan {

struct Verdict {
  Rule rule;
  Severity severity;

  bool operator==(const Verdict&) const = default;
};

// Decides on every access, whichever observer has seen it. Nothing if it is harmless.
std::optional<Verdict> judge(const Access& access, const WordFacts& facts);

}  // namespace mapsan
