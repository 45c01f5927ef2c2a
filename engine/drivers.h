#pragma once

#include <array>
#include <atomic>
#include <utility>

#include "shadow/caps.h"

namespace mapsan {

struct EngineState;

// What is known so far of the devices and their drivers. Needs no lock.
class DriverState {
 public:
  // Whether it is a number that mapsan follows, and the device's driver has yet to be looked for.
  [[nodiscard]] bool is_new(int device) const {
    return device >= 0 && std::cmp_less(device, met_.size()) &&
           !met_.at(device).load(std::memory_order_acquire);
  }
  void note_met(int device) { met_.at(device) = true; }

  [[nodiscard]] bool has_asked_about_zero_copy() const {
    return asked_about_zero_copy_.load(std::memory_order_acquire);
  }
  void note_asked_about_zero_copy() { asked_about_zero_copy_ = true; }

  // For the kernels that the program launches itself.
  void foreign_kernel_launched() { foreign_kernels_ = true; }
  void foreign_kernels_finished() { foreign_kernels_ = false; }
  [[nodiscard]] bool foreign_kernels_may_run() const { return foreign_kernels_; }

  // Returns false if a kernel has died before.
  bool note_dead_kernel() { return !kernel_has_died_.exchange(true); }

  // A runtime that starts again is asked everything again.
  void runtime_stopped() {
    asked_about_zero_copy_ = false;
    for (std::atomic<bool>& met : met_) met = false;
  }

 private:
  std::array<std::atomic<bool>, caps::kMostDevices> met_{};
  std::atomic<bool> asked_about_zero_copy_ = false;
  std::atomic<bool> foreign_kernels_ = false;
  std::atomic<bool> kernel_has_died_ = false;
};

// Finds the driver and the plugin of a device, the first time that the program uses it.
void meet_device(EngineState& state, int device);

}  // namespace mapsan
