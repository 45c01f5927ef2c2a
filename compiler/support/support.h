#pragma once

#include <cstring>

#include "compiler/interface.h"
#include "compiler/parallelism.h"

// The support library is linked into each rebuilt module. It needs no C++ library, and without mapsan
// it only forwards.
namespace mapsan::rebuilt {

extern Module this_module asm(MAPSAN_MODULE_SYMBOL);

inline const Checker& checker() { return *this_module.checker; }

// kByKernel or 0.
inline unsigned own_side() {
  const auto* thread = static_cast<const char*>(__builtin_thread_pointer());
  return ((thread[checker().side_offset] & 1) | int{this_module.is_device_image}) * kByKernel;
}

// The test that the plugins put into the code, for any size and alignment.
[[gnu::always_inline]] inline bool may_matter(const void* address, std::size_t size, bool is_store,
                                              unsigned side) {
  const Checker& with = checker();
  const std::uintptr_t expected = side == 0 ? 0 : with.expected_by_kernel;
  const auto first = reinterpret_cast<std::uintptr_t>(address);
  unsigned differences = 0;
  for (std::uintptr_t word = first >> kWordShift; word <= (first + size - 1) >> kWordShift; ++word)
    differences |= with.states[word & with.mask] ^ expected;
  return (differences & tested_bits(is_store)) != 0;
}

// mapsan itself is faster at going through a long range.
constexpr std::size_t kLongestTestedHere = 64;

[[gnu::always_inline]] inline std::uint32_t check_state(const void* address, std::size_t size,
                                                        unsigned how, const void* pc) {
  const unsigned side = own_side();
  if (size == 0 ||
      (size <= kLongestTestedHere && !may_matter(address, size, is_storing(how), side)))
    return 0;
  return checker().access(address, size, how | side, pc);
}

// Also for races. `values` are those that are about to be stored, if they are known.
[[gnu::always_inline]] inline void check(const void* address, std::size_t size, unsigned how,
                                         const void* pc, const void* values = nullptr) {
  check_state(address, size, how & ~kFills, pc);
  if (own_side() != 0) checker().shared_bytes(address, size, how, values, nullptr, pc);
}

[[gnu::always_inline]] inline void check_copy(const void* to, const void* from, std::size_t size,
                                              const void* pc) {
  const unsigned side = own_side();
  if (size > 0 && (size > kLongestTestedHere || may_matter(to, size, true, side) ||
                   may_matter(from, size, false, side)))
    checker().copy(to, from, size, side, pc);
  if (side == 0) return;
  checker().shared_bytes(from, size, kRead, nullptr, nullptr, pc);
  checker().shared_bytes(to, size, kStore, from, nullptr, pc);
}

}  // namespace mapsan::rebuilt

#define MAPSAN_CALLER __builtin_return_address(0)
