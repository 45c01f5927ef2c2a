#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "shadow/caps.h"

namespace mapsan::cpu {

// Why a page of a device block is closed. The caps of the type ForEachReason have this order.
enum class Watched : std::uint8_t {
  front_margin,
  back_margin,
  all_unset,
  partly_unset,
  stale,
  unread
};

// How many accesses to a closed page are trapped before it is opened. Each reason has a store of traps
// that follows the small kernels exactly, and grows with the size of the job. Once that is used up, only
// the first few accesses to a page are trapped, which is where most mistakes show.
class TrapBudget {
 public:
  explicit TrapBudget(bool unlimited) : unlimited_(unlimited) {
    for (std::size_t reason = 0; reason < stores_.size(); ++reason)
      stores_[reason] = caps::kKernelStepsForProcess[reason];
  }

  void note_armed(std::size_t bytes) {
    for (auto& store : stores_)
      store += static_cast<std::int64_t>(bytes / caps::kBytesPerKernelStep);
  }

  bool closes(Watched reason, bool is_first_launch) {
    auto& store = stores_[index(reason)];
    // Nearly every array has a front margin, and closing a page takes as long as a trap.
    if (reason == Watched::front_margin && store > 0) --store;
    if (unlimited_ || store > 0) return true;
    return reason == Watched::front_margin ? is_first_launch : reason != Watched::partly_unset;
  }

  // For the page's `count`th trap in this launch. Safe in a signal handler.
  bool keeps_closed(Watched reason, std::uint32_t count) {
    if (unlimited_ || count < caps::kFirstKernelStepsForPage[index(reason)]) return true;
    auto& store = stores_[index(reason)];
    return count < caps::kKernelStepsForPage && store > 0 && store.fetch_sub(1) > 1;
  }

 private:
  static constexpr std::size_t index(Watched reason) { return static_cast<std::size_t>(reason); }

  bool unlimited_;
  std::array<std::atomic<std::int64_t>, caps::kKernelStepsForProcess.size()> stores_{};
};

}  // namespace mapsan::cpu
