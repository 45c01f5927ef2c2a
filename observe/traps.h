#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "checks/finding.h"
#include "shadow/host_marks.h"
#include "shadow/host_storage.h"
#include "shadow/trapped_access.h"

// How level access catches the very instruction that touches memory.
namespace mapsan {

// Where a signal has interrupted its thread.
struct Interrupted {
  // Or inside a call that mapsan has forwarded to the runtime.
  bool in_mapsan;
  // Even if the region's team has only one thread.
  bool in_parallel_region;
};

// Returns whether the signal was mapsan's.
using SignalFilter = bool (*)(const siginfo_t& info, ucontext_t& context, Interrupted thread);
// Puts a filter in front of whatever handler the program has or installs later.
using ClaimSignal = void (*)(int signal, SignalFilter filter);

// Whether the calling thread is running a kernel. Safe in a signal handler.
using InKernel = bool (*)();

// Signal handlers queue what they catch, and the engine takes it from here. Unless they say
// otherwise, the calls of this class and of those derived from it are made one at a time.
class Traps {
 public:
  virtual ~Traps() = default;

  // Needs no lock.
  virtual bool has_accesses() = 0;
  // What was caught since the last call. A `watched` access that only writes has ended its watch.
  virtual std::vector<TrappedAccess> take_accesses() = 0;
  // What could not be caught, each told once.
  virtual std::vector<Unchecked> take_unchecked() = 0;
  virtual void after_fork_in_child() = 0;
};

struct Watch {
  std::uintptr_t address = 0;
  // Whether it is kernels' accesses that count, or the host's.
  bool by_kernel = false;
  bool reads_only = true;
  // Library routines read a little around what they are given, so near an edge they do not count.
  bool in_libraries = false;

  // For a local variable: its function has returned once this slot no longer holds this value.
  std::uintptr_t return_slot = 0;
  std::uintptr_t return_address = 0;

  // The word that holds the byte.
  HostRange word;
  // On the virtual device: where the byte is until the kernel starts, and is reported to be.
  std::uintptr_t device_address = 0;
  // What the record says of a byte that the host must not read.
  WordState state;

  bool operator==(const Watch&) const = default;
};

// Host storage whose marked bytes must not be read. Unset ones may be copied, but not computed with.
struct Guard {
  std::shared_ptr<HostMarks> marks;
  // The pages that hold nothing else, and whether the other pages may be closed too.
  HostRange own_pages;
  bool may_close_shared_pages = false;
  // For a local variable.
  std::optional<Frame> frame;
};

// The traps on the host's own memory, which work beside any device.
class HostTraps : public Traps {
 public:
  // A kernel is starting in this process. The accesses from its image are not the host's or, if it has
  // no image, those of the threads for which `in_kernel` holds.
  virtual void note_kernel(const void* code, InKernel in_kernel) = 0;
  // Replaces the set of watched bytes. A watch ends with the first access that counts, or any write.
  virtual void watch(std::span<const Watch> watches) = 0;

  // Closes the pages that have marks, from the next `resume` on. Stores clear the marks, and so does the
  // first read, which is queued. A guard replaces any other at the same address.
  virtual void guard(Guard guard) = 0;
  virtual void unguard(HostAddress begin) = 0;
  // Opens the guards on this range until the next `resume`, for mapsan or the runtime to use it.
  virtual void suspend(HostRange range) = 0;
  // Keeps the range open until the loan has ended.
  virtual void lend(std::uint64_t loan, std::span<const HostRange> ranges) = 0;
  virtual void end_loan(std::uint64_t loan) = 0;

  // These two need no lock. They are called when a thread begins a construct, and when it returns to
  // the program. `is_plain` if the program has neither threads nor signal handlers of its own.
  virtual void pause() = 0;
  virtual void resume(bool is_plain) = 0;
};

}  // namespace mapsan

// The entry point of libmapsan-traps.so, which is built for x86-64 only. Called once.
extern "C" mapsan::HostTraps* mapsan_create_traps(mapsan::ClaimSignal claim, bool exhaustive);
