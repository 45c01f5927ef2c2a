#pragma once

#include <atomic>
#include <boost/unordered/unordered_flat_map.hpp>
#include <span>
#include <thread>
#include <vector>

#include "engine/construct_run.h"
#include "process/symbols/symbols.h"
#include "reporters/sink.h"

namespace mapsan {

// The kernels that are running in this process.
class RunningKernels {
 public:
  RunningKernels(Symbols& symbols, Sink& sink) : symbols_(symbols), sink_(sink) {}

  // On the thread that launches it.
  void add(ConstructRun& run);
  // Does nothing for a kernel that was not added.
  void remove(const ConstructRun& run);
  // The calling thread has been cancelled in its kernels.
  void thread_exits();
  void after_fork_in_child();
  // The launcher need not report a crash.
  void stop_counting();

  // The kernel that the calling thread has launched or works for; null if that cannot be told. The thread is at
  // these return addresses, and uses this address.
  [[nodiscard]] ConstructRun* of_thread(std::span<const std::uintptr_t> calls,
                                        std::uintptr_t address, bool is_in_kernel = true);
  // Needs no lock, and is safe in a signal handler.
  [[nodiscard]] bool any() const { return count_ > 0; }

 private:
  struct Kernel {
    ConstructRun* run;
    std::thread::id thread;
    // The launcher's, of the kernels of this directive that are running.
    Counter* count;
  };

  template <typename Test>
  void remove_if(const Test& test);
  // How many lines the code at `pc` comes after the directive, if it is in the same function.
  std::optional<int> lines_after(const Site& directive, std::uintptr_t pc);

  Symbols& symbols_;
  Sink& sink_;
  std::vector<Kernel> kernels_;
  std::atomic<std::size_t> count_ = 0;
  boost::unordered_flat_map<const Site*, Counter*> counters_;
  boost::unordered_flat_map<std::pair<const Site*, std::uintptr_t>, std::optional<int>> distances_;
};

}  // namespace mapsan
