#pragma once

#include <ucontext.h>

#include <cstdint>

namespace mapsan {

enum class Flow : std::uint8_t {
  // On every way on from the load, the value decides a branch or an address, goes into a call, or
  // goes into a result that is stored.
  computed_with,
  // The same, but perhaps only some of its bits, as of a bit-field.
  bits_computed_with,
  // On every way on, it is computed with or else stored unchanged.
  copied,
  // It may be thrown away. Optimised code loads, and even computes, on both arms of a condition.
  // A store to a bit-field also counts, since it loads the neighbouring bits only to keep them.
  may_be_unused,
};

// Follows the value that the x86-64 instruction of this context is about to load through the registers, for a limited
// number of instructions. Safe in a signal handler.
Flow flow_of_load(const ucontext_t& context);

}  // namespace mapsan
