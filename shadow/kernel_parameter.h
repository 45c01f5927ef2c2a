#pragma once

#include <compare>
#include <cstddef>

namespace mapsan {

// LLVM passes a kernel's parameters one by one, and GCC passes the address of an array of them.
struct KernelParameter {
  std::size_t index = 0;
  bool is_in_array = false;
  auto operator<=>(const KernelParameter&) const = default;
};

}  // namespace mapsan
