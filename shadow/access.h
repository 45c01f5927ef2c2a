#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "shadow/buffer.h"
#include "shadow/source.h"
#include "shadow/word_state.h"

namespace mapsan {

// A load or a store that an observer has seen, with the state that it has found there.
struct Access {
  enum class Operation : std::uint8_t {
    // A load whose value may be discarded.
    read,
    // A load for arithmetic, a comparison or an address.
    compute,
    // A load whose value is only stored again.
    copy,
    store,
  };

  Operation operation = Operation::read;
  bool by_kernel = false;
  bool in_concurrent_loop = false;
  // Of the whole access.
  std::size_t size = 0;
  // The bytes of it that have this state and cause. Those of a declare-target variable are given as they
  // lie between kernels.
  AnyRange bytes;
  WordState state;
  Cause cause = 0;
  // For a copy: the cause that the copies get.
  Cause first_copy = 0;
  // Null if it is not known, or the access is the host's.
  const Site* kernel = nullptr;
  // Return addresses, innermost first, and zeros after them.
  std::array<std::uintptr_t, 40> calls{};
  // Set if a routine of MPI or of the operating system makes the access.
  std::string_view routine;
  Buffer::Use use = Buffer::Use::lent;
};

}  // namespace mapsan
