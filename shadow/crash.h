#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace mapsan {

// A signal that a thread has brought on itself, and that ends the program.
struct Crash {
  int signal = 0;
  // What the instruction has tried to read or write.
  std::optional<std::uintptr_t> address;
  // Return addresses, innermost first. The first is one more than the address of the instruction.
  std::vector<std::uintptr_t> calls;
};

}  // namespace mapsan
