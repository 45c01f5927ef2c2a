#pragma once

#include <cstdint>
#include <map>

namespace mapsan {

// What the handlers of buffers for MPI and for the operating system remember.
class BufferState {
 public:
  // Counts a call from this place in the program, and returns how many it has made so far.
  std::uint64_t count_call(std::uintptr_t pc) { return ++calls_[pc]; }
  // The number by which the traps know a buffer while its pages are open for a call.
  std::uint64_t next_number() { return ++last_number_; }

 private:
  std::map<std::uintptr_t, std::uint64_t> calls_;
  std::uint64_t last_number_ = 0;
};

}  // namespace mapsan
