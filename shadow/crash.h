#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace mapsan {

// A signal that a thread has brought on itself, and that ends the program.
struct Crash {
  int signal = 0;
  // What the instruction has tried to read or write. The system does not tell an address that cannot exist.
  std::optional<std::uintptr_t> address;
  // The values of the thread's registers that cannot be addresses.
  std::vector<std::uintptr_t> impossible_addresses;
  // Return addresses, innermost first. The first is one more than the address of the instruction.
  std::vector<std::uintptr_t> calls;
};

}  // namespace mapsan
