#pragma once

#include <csignal>
#include <optional>

#include "observe/c_library.h"
#include "observe/instructions/memory_use.h"
#include "observe/traps.h"

namespace mapsan {

// What an instruction that has faulted on a closed page means to do. Safe in a signal handler.
class HostAccess {
 public:
  HostAccess(const siginfo_t& info, const ucontext_t& context, const CLibrary& c_library);

  // The first marked byte in this open page whose value the program certainly gets.
  [[nodiscard]] std::optional<HostAddress> marked_read(const Guard& guard, HostRange page) const;

  // The bytes that it reads, or as many of them as are known.
  [[nodiscard]] HostRange read() const { return read_; }

  HostRange written;
  // A string routine, which may go on to hand the same bytes to a system call.
  bool scans_string = false;
  // It repeats over all of its range, and would take a step for each element.
  bool repeats = false;

 private:
  void take_repeated(const Instruction& instruction, const ucontext_t& context);
  void take_library_read(CLibrary::Routine routine, const ucontext_t& context);
  [[nodiscard]] bool uses_unset(const HostMarks& marks) const;

  const ucontext_t& context_;
  std::uintptr_t pc_;
  HostRange read_;
  // A copy, or a vector that is taken apart, may load more than the program uses.
  bool only_copies_ = false;
  std::size_t lane_ = 0;
};

}  // namespace mapsan
