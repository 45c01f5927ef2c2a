#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <system_error>
#include <vector>

#include "cli/signal_witness.h"

namespace mapsan {

// The checked program, which gets the launcher's descriptors, signal dispositions and signals.
class Child {
 public:
  std::error_code start(const std::vector<std::string>& command);
  // Passes signals on for a moment. Returns whether the program is still running.
  bool wait_briefly();
  // Once it has ended: the signal that ended it, or 0.
  [[nodiscard]] int fatal_signal() const;
  // Returns the program's exit status, or ends this process with the signal that ended it.
  [[nodiscard]] int pass_on_fate() const;

 private:
  void pass_on(const siginfo_t& signal) const;
  [[nodiscard]] bool reached_whole_group(const siginfo_t& signal) const;

  pid_t pid_ = -1;
  int status_ = 0;
  sigset_t awaited_{};
  SignalWitness witness_;
};

}  // namespace mapsan
