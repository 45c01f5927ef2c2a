#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "shadow/kernel_order.h"

namespace mapsan {

// Two instructions of one kernel have used the same storage in parts of it that may run at the same time, and one
// has changed it.
struct Clash {
  enum class Guard : std::uint8_t { none, atomic, lock, past_ordered };
  struct Use {
    // A return address, or 0 if only the line is known.
    std::uintptr_t pc = 0;
    int line = 0;
    bool is_store = false;
    Guard guard = Guard::none;
  };

  // Two locks that differ are a mistake, whatever the threads have learnt under them.
  [[nodiscard]] bool may_be_ordered() const {
    return relation.may_be_ordered && (earlier.guard != Guard::lock || later.guard != Guard::lock);
  }

  // In the order in which they happened to run.
  Use earlier;
  Use later;
  Relation relation;
  // What the compiler calls the storage at the later one. If that is a part of an update such as x = x + y, the
  // operator. Either may be empty.
  std::string_view variable;
  std::string_view update;
  // Both have held one lock, which does not hold between teams.
  bool shares_lock = false;
  // The later one stores the result of an inner reduction.
  bool stores_reduced = false;
  // It is not known whether the store has changed anything.
  bool change_is_assumed = false;
  std::uint64_t count = 1;
  // From the lowest to the highest address at which the two have met in one run of the construct. Empty for a scalar that OpenACC takes for private.
  AnyRange bytes;
  // The device copy that holds them, if there is one.
  AnyRange device_copy;
  // Return addresses at the later one, innermost first, and zeros after them.
  std::array<std::uintptr_t, 40> calls{};
};

// What one run of a kernel has shown.
struct KernelRaces {
  // Its code has told mapsan of its directives.
  bool is_checked = false;
  bool has_unchecked_parts = false;
  bool has_simd_loops = false;
  bool has_unchecked_threads = false;
  bool has_run_alone = false;
  bool has_too_many_iterations = false;
  // Some thread or team has gone from one loop to another without a barrier.
  bool has_loops_in_a_row = false;
  std::vector<Clash> clashes;
  // Those that it got by value, and that a function has changed.
  std::vector<std::string_view> changed_scalars;
};

}  // namespace mapsan
