#pragma once

#include "compiler/gcc/gcc_headers.h"

// Recognises the stores that a reduction or an atomic construct could make.
namespace mapsan::rebuilt {

// How to go back from a statement, in one of GCC's forms of a function.
class Origins {
 public:
  virtual ~Origins() = default;

  // What has given the value that `user` reads. Null if that is not known.
  [[nodiscard]] virtual gimple* definition(tree value, gimple* user) const = 0;
  // The condition that alone leads to the statement, or to the first value of a PHI, or null, and whether it is true then.
  [[nodiscard]] virtual std::pair<gcond*, bool> condition(gimple* statement) const = 0;
};

struct Update {
  // As in a reduction clause, or kOtherUpdate. Empty if the new value does not come from the old.
  std::string_view operation;
  // What reads the old value.
  gimple* load = nullptr;
};

Update update_by(gimple* store, const Origins& origins);
// For a reduction clause's operator.
std::string_view operation_name(tree_code code, tree type);

}  // namespace mapsan::rebuilt
