#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "observe/instructions/trapped.h"
#include "shadow/access.h"

// The parts of level access that need x86-64. They are in libmapsan-traps.so.
namespace mapsan {

// Returns whether the signal was mapsan's.
using SignalFilter = bool (*)(const siginfo_t& info, ucontext_t& context);
// Puts a filter in front of whatever handler the program has or installs later.
using ClaimSignal = void (*)(int signal, SignalFilter filter);

// The code of a watchpoint's SIGTRAP, which the C library does not declare yet.
constexpr int kTrapPerf = 6;

// One byte, in storage whose pages cannot be closed.
struct Watch {
  std::uintptr_t address = 0;
  // Whether it is kernels' accesses that count, or the host's.
  bool by_kernel = false;
  // Library routines read a little around what they are given, so near an edge they do not count.
  bool in_libraries = false;

  // For a local variable: its function has returned once this slot no longer holds this value.
  std::uintptr_t return_slot = 0;
  std::uintptr_t return_address = 0;

  // As in Access. If loads of the byte do not matter, it is the host's and no kernel may touch it.
  AnyRange bytes;
  WordState state;
  Cause cause = 0;

  bool operator==(const Watch&) const = default;
};

// The access that has ended a watch.
struct WatchHit {
  Watch watch;
  // Nothing if it is not worth a finding.
  std::optional<Access::Operation> operation;
  bool may_have_stored = false;
  // Just after the instruction.
  std::uintptr_t pc = 0;
  // For a copy, after which the watch goes on: the instruction that has loaded the byte, and all that it has loaded.
  std::uintptr_t load = 0;
  AnyRange loaded;

  // A store to several watched bytes raises only one signal. One to an unset byte shows in its value.
  [[nodiscard]] bool may_have_reached(const Watch& other) const {
    return may_have_stored && !other.state.is_unset() && other.by_kernel == watch.by_kernel &&
           other.address + GateFrame::kWidest - watch.address < 2 * GateFrame::kWidest;
  }
};

// Hardware watchpoints on all threads, present and future. Unlike closed pages, they cannot make a system
// call fail.
class Watchpoints {
 public:
  virtual ~Watchpoints() = default;

  // Replaces the set of watched bytes. Returns 0, or the error for which the system has refused one.
  virtual int set(std::span<const Watch> watches) = 0;
  // A watch rests when the other side uses its byte, until this is called for its own side.
  virtual void wake(bool of_kernels) = 0;

  // The first byte in the range whose loads are watched. It needs no lock.
  [[nodiscard]] virtual AnyRange first_watched_in(AnyRange range) const = 0;

  // Who has made an access, as far as the thread shows that.
  enum class Thread : std::uint8_t { mapsan, kernel, other };
  // In the handler of SIGTRAP. Returns whether the signal was a watchpoint's.
  virtual bool handle(const siginfo_t& info, const ucontext_t& context, Thread thread,
                      std::optional<WatchHit>& hit) = 0;
  // In a forked child, whose descriptors are of the parent's watchpoints.
  virtual void abandon() = 0;
};

struct Traps {
  // Null if the system refuses executable memory.
  Translator* translator;
  Watchpoints* watchpoints;
};

}  // namespace mapsan

// Called once.
extern "C" void mapsan_create_traps(void (*gate)(), mapsan::Traps& made);
