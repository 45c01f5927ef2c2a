#pragma once

#include <array>
#include <atomic>
#include <span>
#include <vector>

#include "observe/access_log.h"
#include "observe/c_library.h"
#include "observe/traps.h"
#include "shadow/caps.h"

namespace mapsan {

// Hardware watchpoints on all threads, present and future. Unlike protected pages, they cannot make
// a system call fail.
class Watchpoints {
 public:
  explicit Watchpoints(AccessLog<TrappedAccess>& log) : log_(log) {}

  // Returns 0, or the error for which the system refused one.
  int set(std::span<const Watch> watches);
  // In the signal handler.
  bool handle(const siginfo_t& info, const ucontext_t& context, bool own);
  // Likewise. The host may now read these bytes.
  void end_reads_in(HostRange range);
  // In a forked child, whose descriptors are of the parent's watchpoints.
  void abandon();

  // Where the code of the latest kernel lies.
  HostRange kernel_code;
  // If it is set, it decides instead.
  InKernel in_kernel = nullptr;

 private:
  struct Slot {
    Watch watch;
    std::uint8_t value = 0;
    std::atomic<bool> live = false;
    std::atomic<int> ignored = 0;
    std::atomic<std::size_t> count = 0;
    std::array<int, 256> descriptors{};
  };

  int open(Slot& slot, const Watch& watch);
  static void silence(Slot& slot);
  static void close(Slot& slot);

  AccessLog<TrappedAccess>& log_;
  const CLibrary c_library_;
  std::array<Slot, caps::kWatchpoints> slots_;
};

}  // namespace mapsan
