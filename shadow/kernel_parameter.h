#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace mapsan {

// How a kernel gets its parameters.
enum class Passing : std::uint8_t {
  // clang before version 23.
  one_by_one,
  // GCC passes one pointer, to an array with a value for each of the construct's arguments.
  array_of_values,
  // Later versions of clang pass one pointer, to an array of pointers to the parameters.
  array_of_addresses,
};

struct KernelParameter {
  std::size_t index = 0;
  Passing passing = Passing::one_by_one;
  auto operator<=>(const KernelParameter&) const = default;
};

}  // namespace mapsan
