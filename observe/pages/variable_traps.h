#pragma once

#include <atomic>
#include <csignal>
#include <vector>

#include "observe/access_log.h"
#include "observe/c_library.h"
#include "observe/device_traps.h"
#include "shadow/caps.h"

namespace mapsan::cpu {

// Catches a kernel's reads of stale declare-target variables on the virtual device. Those lie among the
// host's own variables, so their pages have no second mapping. Each access is carried out with its page
// open, under the processor's trap flag. Only one kernel at a time may use this.
class VariableTraps {
 public:
  VariableTraps(AccessLog<TrappedAccess>& log, bool exhaustive)
      : log_(log), exhaustive_(exhaustive) {}

  // As in DeviceTraps.
  void expect(std::vector<StaleVariable> variables) { variables_ = std::move(variables); }
  void close();
  void open();

  // The filters of SIGSEGV and SIGTRAP.
  bool handle_fault(const siginfo_t& info, ucontext_t& context, bool own);
  bool handle_trap(const siginfo_t& info, ucontext_t& context);

  // Some page with stale bytes was left open.
  std::atomic<bool> ran_out = false;

 private:
  struct ClosedPage {
    HostRange range;
    // What it held when the kernel started.
    std::array<std::byte, 4096> bytes;
    std::atomic<bool> is_watched;
  };

  ClosedPage* page_at(HostAddress address);
  void judge(const ClosedPage& page, const ucontext_t& context);
  [[nodiscard]] bool has_stale_bytes(HostRange page) const;

  AccessLog<TrappedAccess>& log_;
  const bool exhaustive_;
  const CLibrary c_library_;
  std::vector<StaleVariable> variables_;
  // For each of them: it has been reported, or the kernel has written it.
  std::vector<std::atomic<bool>> is_done_;
  std::array<ClosedPage, caps::kClosedVariablePages> pages_;
  std::atomic<std::size_t> page_count_ = 0;
  std::atomic<int> steps_of_kernel_ = 0;
  std::atomic<int> steps_of_process_ = 0;
};

}  // namespace mapsan::cpu
